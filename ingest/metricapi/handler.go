// Package metricapi receives New Relic's Metric API.
package metricapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
)

// reply is New Relic's, and says what went wrong as well.
type reply struct {
	RequestID string `json:"requestId"`
	Error     string `json:"error,omitempty"`
	report
}

type handler struct {
	receiver *ingest.Receiver
	decoders sync.Pool
}

// NewHandler returns the endpoint. The body is JSON, whatever its Content-Type says.
func NewHandler(receiver *ingest.Receiver) http.Handler {
	return &handler{receiver: receiver, decoders: sync.Pool{New: func() any { return newDecoder() }}}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := reply{RequestID: uuid.NewString()}
	q := h.receiver.Begin(r.Context(), "metric_api")
	err := q.Run(func() error {
		body, err := q.Read(intake.HTTPSource(w, r))
		if err != nil {
			return err
		}
		d := h.decoders.Get().(*decoder)
		answer.report, err = d.decode(q, body, time.Now())
		// A decoder keeps the memory of the largest point that it has parsed.
		if d.largest == 0 {
			h.decoders.Put(d)
		}
		return err
	})
	if err = cmp.Or(err, q.Refusal()); err != nil {
		answer.Error = err.Error()
		intake.AsError(err).WriteHeader(w, "application/json")
	} else {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusAccepted)
	}
	_ = json.NewEncoder(w).Encode(answer) // A sender that has left needs no answer.
}
