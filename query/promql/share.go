package promql

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"
	"github.com/zeebo/xxh3"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
)

// errNotDistinct says that some series of a share have become equal. The coordinator must join them.
var errNotDistinct = errors.New("series of the share have equal labels")

// share is the state of an evaluator that works on this node's series for a coordinator.
type share struct {
	task
	report
	explainErr error
}

// serve evaluates a chain, or an aggregation over one, on this node's series.
func (e *Engine) serve(ctx context.Context, job *scan.Job, source scan.Share, message []byte) ([]byte, error) {
	s := new(share)
	if err := wire.Decode(message, s.task.travel); err != nil {
		return nil, err
	}
	root, _, err := e.prepare(s.request)
	if err != nil {
		return nil, err
	}
	ev := &evaluator{engine: e, source: source, ctx: ctx, job: job, lookback: s.lookback, share: s}
	result, err := ev.answerShare(root)
	switch stored, isStored := errors.AsType[prom.ErrStorage](err); {
	case s.explainErr != nil:
		return nil, s.explainErr
	case isStored:
		return nil, stored.Err
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errDeclined):
		s.outcome = foldDeclined
	case isTrouble(err):
		return nil, err
	case err != nil: // The coordinator will meet the same fault, or settle it.
		s.outcome = chainDeclined
	}
	s.samplesRead, s.rangeDependent, s.notes = ev.samplesRead.Load(), ev.rangeDependent.Load(), notesToSend(ev.notes, s.query)
	return slices.Concat(append([][]byte{wire.Encode(s.report.travel)}, result...)...), nil
}

// answerShare returns the encoded rows or groups of the task's node, in pieces.
func (ev *evaluator) answerShare(root parser.Expr) (result [][]byte, err error) {
	defer ev.close()
	defer func() {
		if cause := recover(); cause != nil {
			err = &scan.PanicError{Cause: cause, Stack: debug.Stack()}
		}
	}()
	node, g := listNodes(nil, root)[ev.share.node], ev.share.grid
	if call, ok := node.(*parser.Call); ok && (call.Func.Name == "absent" || call.Func.Name == "absent_over_time") {
		node = presenceOf(call)
	}
	if e, ok := node.(*parser.AggregateExpr); ok {
		return ev.encodeGroups(e, g)
	}
	return ev.encodeRows(node, g)
}

func (ev *evaluator) encodeGroups(e *parser.AggregateExpr, g grid) (_ [][]byte, err error) {
	a := ev.newAggregation(e, g)
	if a.input, err = ev.stream(e.Expr, g); err != nil {
		return nil, err
	}
	groups, err := a.fold()
	if err != nil {
		return nil, err
	}
	var out wire.Codec
	for i := range groups {
		groups[i].travel(&out)
		groups[i] = group{}
	}
	return [][]byte{out.Message()}, nil
}

func (ev *evaluator) encodeRows(expr parser.Expr, g grid) (pieces [][]byte, _ error) {
	s, err := ev.stream(expr, g)
	if err != nil {
		return nil, err
	}
	outs, err := drain(ev, s, func(out *wire.Codec, _ *annotations.Annotations, i int, c column) error {
		if c.isEmpty() {
			return nil
		}
		before := len(out.Message())
		(&row{s.labels(i), c}).travel(out, g.Steps)
		return ev.job.Reserve(int64(len(out.Message()) - before))
	})
	for _, out := range outs {
		pieces = append(pieces, out.Message())
	}
	return pieces, err
}

// witness lets the coordinator tell that a change of labels has made no series of one share equal
// to a series of another. The shares of a chain give theirs in the same order.
type witness struct {
	// oneMetric says that the series have only lost a name, type and unit that they all had, and that
	// hashes holds just the hash of those. Otherwise it holds that of each series' labels.
	oneMetric bool
	hashes    []uint64
}

func namesOneMetric(vs *parser.VectorSelector) bool {
	return slices.ContainsFunc(vs.LabelMatchers, func(m *labels.Matcher) bool {
		return m.Name == model.MetricNameLabel && m.Type == labels.MatchEqual
	})
}

// witnessMetric records that a stream of one metric has lost its name.
func (s *share) witnessMetric(o origin) {
	w := witness{oneMetric: true}
	if o.Len() > 0 {
		var key []byte
		for _, name := range metricLabels() {
			key = scan.AppendKeyValue(key, o.Label(0, name))
		}
		w.hashes = []uint64{xxh3.Hash(key)}
	}
	s.witnesses = append(s.witnesses, w)
}

// witnessLabels records the labels of a stream, which must be distinct.
func (s *share) witnessLabels(changed stream) error {
	hashes := labelHashes(changed)
	if !areDistinct(hashes) {
		return errNotDistinct
	}
	s.witnesses = append(s.witnesses, witness{hashes: hashes})
	return nil
}

// areAllDistinct reports whether the series of all shares stayed distinct. It may be wrong only in saying no.
func areAllDistinct(reports []report) bool {
	for step := 0; ; step++ {
		var metrics, series []uint64
		found := false
		for _, r := range reports {
			if step >= len(r.witnesses) {
				continue
			}
			if found = true; r.witnesses[step].oneMetric {
				metrics = append(metrics, r.witnesses[step].hashes...)
			} else {
				series = append(series, r.witnesses[step].hashes...)
			}
		}
		if !found {
			return true
		}
		if len(slices.Compact(metrics)) > 1 || len(metrics) > 0 && len(series) > 0 || !areDistinct(series) {
			return false
		}
	}
}
