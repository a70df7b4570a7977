// Package remotewrite receives Prometheus remote-write, versions 1.0 and 2.0.
package remotewrite

import (
	"cmp"
	"mime"
	"net/http"
	"strconv"
	"sync"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/storage/series"
)

const (
	mediaType = "application/x-protobuf"
	messageV1 = "prometheus.WriteRequest"
	messageV2 = "io.prometheus.write.v2.Request"
)

type handler struct {
	receiver *ingest.Receiver
	v1, v2   sync.Pool // of decoder
}

// decoder stores one request at a time.
type decoder interface {
	decode(q *ingest.Request, body []byte) error
}

// NewHandler returns the endpoint for both versions of the protocol.
func NewHandler(receiver *ingest.Receiver) http.Handler {
	return &handler{
		receiver: receiver,
		v1:       sync.Pool{New: func() any { return new(decoderV1) }},
		v2:       sync.Pool{New: func() any { return new(decoderV2) }},
	}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	message, err := messageType(r.Header.Get("Content-Type"))
	protocol, decoders := "remote_write_1", &h.v1
	if message == messageV2 {
		protocol, decoders = "remote_write_2", &h.v2
	}
	q := h.receiver.Begin(r.Context(), protocol)
	err = q.Run(func() error {
		if err != nil {
			return err
		}
		return write(q, intake.HTTPSource(w, r), decoders)
	})
	if message == messageV2 {
		setWritten(w.Header(), q.Written())
	}
	if err = cmp.Or(err, q.Refusal()); err != nil {
		intake.WriteError(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func write(q *ingest.Request, src intake.Source, decoders *sync.Pool) error {
	if src.Encoding = cmp.Or(src.Encoding, "snappy"); src.Encoding != "snappy" && src.Encoding != "zstd" {
		return intake.Unsupported("unsupported Content-Encoding %.100q: use snappy or zstd", src.Encoding)
	}
	body, err := q.Read(src)
	if err != nil {
		return err
	}
	d := decoders.Get().(decoder)
	err = d.decode(q, body)
	decoders.Put(d)
	return err
}

func messageType(contentType string) (string, error) {
	if contentType == "" || contentType == mediaType {
		return messageV1, nil
	}
	media, params, err := mime.ParseMediaType(contentType)
	message := cmp.Or(params["proto"], messageV1)
	if err != nil || media != mediaType || message != messageV1 && message != messageV2 {
		return "", intake.Unsupported("unsupported Content-Type %.200q: use %s with proto=%s or proto=%s",
			contentType, mediaType, messageV1, messageV2)
	}
	return message, nil
}

func setWritten(header http.Header, written series.Counts) {
	header.Set("X-Prometheus-Remote-Write-Samples-Written", strconv.Itoa(written.Samples))
	header.Set("X-Prometheus-Remote-Write-Histograms-Written", strconv.Itoa(written.Histograms))
	header.Set("X-Prometheus-Remote-Write-Exemplars-Written", strconv.Itoa(written.Exemplars))
}
