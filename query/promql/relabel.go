package promql

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// relabel evaluates label_replace and label_join. It leaves bad arguments to the engine to report.
func (ev *evaluator) relabel(e *parser.Call, g grid) (operand, error) {
	args := make([]string, len(e.Args)-1)
	for i, arg := range e.Args[1:] {
		args[i] = unwrap(arg).(*parser.StringLiteral).Val
	}
	var newValue labelFunction
	if e.Func.Name == "label_replace" {
		if err := ev.patterns.Charge(args[3]); err != nil {
			return operand{}, err
		}
		newValue = replacer(args[1], args[2], args[3])
	} else {
		newValue = concatenator(args[1], args[2:])
	}
	if newValue == nil || !model.UTF8Validation.IsValidLabelName(args[0]) {
		return whole(ev.delegateWhole(e, g))
	}
	s, err := ev.stream(e.Args[0], g)
	if err != nil {
		return operand{}, err
	}
	var charged tab
	reserve := func(bytes int64) error { return cmp.Or(charged.add(ev.job, bytes), ev.ctx.Err()) }
	relabelled, builder := make(labelList, s.origin.Len()), labels.NewBuilder(labels.EmptyLabels())
	for i := range relabelled {
		relabelled[i] = s.labels(i)
		value, ok, err := newValue(relabelled[i], reserve)
		if err = cmp.Or(err, reserve(seriesBytes+int64(relabelled[i].ByteSize()))); err != nil {
			return operand{}, err
		}
		if ok {
			builder.Reset(relabelled[i])
			relabelled[i] = builder.Set(args[0], value).Labels()
		}
	}
	s.origin, s.nameless = relabelled, false
	return lazy(ev.joinEqual(s.alsoClosing(func() { charged.settle(ev.job) })))
}

// labelFunction computes a label's new value, if it has one. A short query can ask for a very long
// value, so it reserves the bytes first.
type labelFunction func(ls labels.Labels, reserve func(int64) error) (value string, ok bool, err error)

func replacer(replacement, source, pattern string) labelFunction {
	re, err := regexp.Compile("^(?s:" + pattern + ")$")
	if err != nil {
		return nil
	}
	references := strings.Count(replacement, "$")
	return func(ls labels.Labels, reserve func(int64) error) (string, bool, error) {
		value := ls.Get(source)
		match := re.FindStringSubmatchIndex(value)
		if match == nil {
			return "", false, nil
		}
		if err := reserve(int64(len(replacement) + references*len(value))); err != nil {
			return "", false, err
		}
		return string(re.ExpandString(nil, replacement, value, match)), true, nil
	}
}

func concatenator(separator string, sources []string) labelFunction {
	for _, source := range sources {
		if !model.UTF8Validation.IsValidLabelName(source) {
			return nil
		}
	}
	values := make([]string, len(sources))
	return func(ls labels.Labels, reserve func(int64) error) (string, bool, error) {
		var length int64
		for i, source := range sources {
			values[i] = ls.Get(source)
			length += int64(len(values[i]) + len(separator))
		}
		if err := reserve(length); err != nil {
			return "", false, err
		}
		return strings.Join(values, separator), true, nil
	}
}
