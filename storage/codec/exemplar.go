package codec

import (
	"encoding/binary"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
)

// AppendExemplar appends an exemplar in a form that stands alone.
func AppendExemplar(dst []byte, e exemplar.Exemplar) []byte {
	dst = appendScalar(binary.AppendUvarint(dst, uint64(e.Ts)), e.Value)
	dst = binary.AppendUvarint(dst, uint64(e.Labels.Len()))
	e.Labels.Range(func(l labels.Label) {
		dst = append(binary.AppendUvarint(dst, uint64(len(l.Name))), l.Name...)
		dst = append(binary.AppendUvarint(dst, uint64(len(l.Value))), l.Value...)
	})
	return dst
}

// ReadExemplar reads the exemplar at the start of src. It shares no memory with src.
func ReadExemplar(src []byte) (e exemplar.Exemplar, rest []byte, err error) {
	const maxLabelBytes = 1<<24 - 1 // package labels panics on more
	r := reader{rest: src}
	e = exemplar.Exemplar{Ts: int64(r.uvarint()), Value: r.scalar(), HasTs: true}
	n := r.count(len(r.rest) / 2)
	builder := labels.NewScratchBuilder(n)
	for range n {
		builder.Add(string(r.take(r.count(maxLabelBytes))), string(r.take(r.count(maxLabelBytes))))
	}
	if r.failed {
		return exemplar.Exemplar{}, nil, ErrCorrupt
	}
	e.Labels = builder.Labels()
	return e, r.rest, nil
}
