package series

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
)

// screen checks each entry, finds or enrols its series, and sorts it into its bucket.
func (w *write) screen() {
	entries, points := w.batch.entries, w.batch.points
	for entry, known := range w.handles {
		h, first, end := known, entries[entry].first, uint32(len(points))
		if entry+1 < len(entries) {
			end = entries[entry+1].first
		}
		if end-first == 1 && h != 0 && !h.isDelta() && points[first].kind == floatPoint && w.inTime(&points[first]) {
			points[first].refused = false
			w.result.Written.Samples++
			w.earliest = min(w.earliest, points[first].t)
		} else if h = w.screenEntry(entry, points[first:end]); h == 0 {
			continue
		}
		e := extend(&w.byBucket[h.bucket()])
		e.series, e.first, e.end, e.parsed = h.series(), first, end, known == 0
	}
}

func (w *write) inTime(p *point) bool {
	return w.oldest <= p.t && p.t <= w.newest && -rowkey.MaxTime <= p.st && p.st <= rowkey.MaxTime
}

// screenEntry returns the handle of an entry that has points to store, or zero.
func (w *write) screenEntry(entry int, points []point) handle {
	var good, bad Counts
	var reason Reason
	var problem error
	for i := range points {
		p := &points[i]
		why, err := w.checkPoint(p, problem == nil)
		if p.refused = why != ""; !p.refused {
			good.add(p.kind)
			continue
		}
		if bad.add(p.kind); problem == nil {
			reason, problem = why, err
		}
	}
	if w.handles[entry] == 0 {
		if why, err := w.resolve(entry, good != Counts{}); err != nil {
			reason, problem = why, err
			good, bad = Counts{}, bad.plus(good)
		}
	}
	if problem != nil {
		w.refuse(Refusal{Entry: entry, Points: bad, Reason: reason}, problem)
	}
	if good == (Counts{}) {
		return 0
	}
	w.result.Written = w.result.Written.plus(good)
	w.noteEarliest(w.handles[entry], points)
	return w.handles[entry]
}

func (w *write) noteEarliest(h handle, points []point) {
	for i := range points {
		if p := &points[i]; !p.refused && h.isDelta() {
			w.earliest = min(w.earliest, deltaStart(p.t, p.st))
		} else if !p.refused {
			w.earliest = min(w.earliest, p.t)
		}
	}
}

// checkPoint returns no reason for a good point. It spells out a bad time only if asked.
func (w *write) checkPoint(p *point, explain bool) (Reason, error) {
	var err error
	switch {
	case p.t < w.oldest || p.t > w.newest:
		reason, text := TooNew, "more than 24 hours ahead; check the sender's clock, and that times are in milliseconds"
		if p.t < 0 {
			reason, text = TooOld, "before 1970"
		} else if p.t < w.oldest {
			reason, text = TooOld, "older than the longest retention"
		}
		if explain {
			err = fmt.Errorf("timestamp %d (%s) is %s", p.t, time.UnixMilli(p.t).UTC().Format(time.RFC3339), text)
		}
		return reason, err
	case !w.inTime(p):
		err = fmt.Errorf("start timestamp %d is out of range", p.st)
	case p.kind == histogramPoint:
		err = checkHistogram(w.batch, p)
	case p.kind == exemplarPoint:
		err = w.checkExemplar(w.batch.exemplars[p.payload].Labels)
	}
	if err != nil {
		return InvalidPoint, err
	}
	return "", nil
}

func checkHistogram(b *Batch, p *point) (err error) {
	switch h := b.histograms[p.payload]; {
	case h.Int != nil:
		err = h.Int.Validate()
	case h.Float != nil:
		err = h.Float.Validate()
	default:
		err = errors.New("it is empty")
	}
	if err != nil {
		return fmt.Errorf("invalid histogram at %d: %w", p.t, err)
	}
	return nil
}

func (w *write) checkExemplar(set labels.Labels) error {
	all := w.identity.labels[:0]
	set.Range(func(l labels.Label) { all = append(all, l) })
	w.identity.labels = all
	if err := checkLabels(all, w.limits); err != nil {
		return fmt.Errorf("invalid exemplar: %w", err)
	}
	return nil
}

func (w *write) describe(entry int) (*Description, error) {
	return &w.description, describe(w.describer, entry, &w.description)
}

// describe fills in a description whose memory is being used again.
func describe(describer Describer, entry int, d *Description) error {
	*d = Description{Labels: d.Labels[:0], Traits: Traits{Attributes: d.Traits.Attributes[:0]}}
	return describer.Describe(entry, d)
}

// resolve is the slow path: it parses an unknown entry, and enrols its series if it has points.
func (w *write) resolve(entry int, hasPoints bool) (Reason, error) {
	d, err := w.describe(entry)
	if err == nil {
		err = w.identity.describe(w.batch.tenant, d, w.limits)
	}
	if err == nil && d.Metadata.Family != "" {
		err = checkMetadata(d.Metadata, w.limits)
	}
	if err != nil {
		return InvalidSeries, err
	}
	if hasPoints && w.routing {
		w.learn(entry, newHandle(w.identity.bucket(w.store.layout), 0, false))
	} else if hasPoints {
		if err := w.enrol(entry, &w.identity); err != nil {
			return OverLimit, err
		}
	}
	if n := len(w.metadata); d.Metadata.Family != "" && (n == 0 || w.metadata[n-1] != d.Metadata) {
		w.metadata = append(w.metadata, d.Metadata)
	}
	return "", nil
}

func (w *write) refuse(r Refusal, problem error) {
	w.result.Refusals = append(w.result.Refusals, r)
	if w.result.Err == nil {
		d, _ := w.describe(r.Entry) // Whatever it gives helps to find the series.
		w.result.Err = fmt.Errorf("series %s: %w", displayName(d.Labels), problem)
	}
}

// recordMetadata stores the metadata that is new. What it refuses goes in the result.
func (w *write) recordMetadata(ctx context.Context) error {
	var refusal error
	for _, m := range w.batch.metadata {
		if err := checkMetadata(m, w.limits); err == nil {
			w.metadata = append(w.metadata, m)
		} else if refusal == nil {
			refusal = err
		}
	}
	if len(w.metadata) > 0 {
		overLimit, err := w.store.putMetadata(ctx, w.batch.tenant, w.metadata, w.limits)
		if err != nil {
			return err
		}
		refusal = errors.Join(refusal, overLimit)
	}
	if w.result.Err == nil {
		w.result.Err = refusal
	}
	return nil
}
