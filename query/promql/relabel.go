package promql

import (
	"regexp"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// relabel evaluates label_replace and label_join. It leaves bad arguments to the engine to report.
func (ev *evaluator) relabel(e *parser.Call, g grid) (table, error) {
	args := make([]string, len(e.Args)-1)
	for i, arg := range e.Args[1:] {
		args[i] = unwrap(arg).(*parser.StringLiteral).Val
	}
	var newValue labelFunction
	if e.Func.Name == "label_replace" {
		newValue = replacer(args[1], args[2], args[3])
	} else {
		newValue = concatenator(args[1], args[2:])
	}
	if newValue == nil || !model.UTF8Validation.IsValidLabelName(args[0]) {
		return ev.delegateWhole(e, g)
	}
	t, err := ev.table(e.Args[0], g)
	if err != nil {
		return nil, err
	}
	builder := labels.NewBuilder(labels.EmptyLabels())
	for i, r := range t {
		value, ok, err := newValue(r.labels, ev.job.Reserve)
		if err != nil {
			return nil, err
		}
		if ok {
			builder.Reset(r.labels)
			t[i].labels = builder.Set(args[0], value).Labels()
		}
	}
	return ev.merge(t)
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
