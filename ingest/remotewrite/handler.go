// Package remotewrite receives one write protocol.
package remotewrite

import (
	"net/http"

	"github.com/salar/salar/ingest"
)

// NewHandler returns the protocol's endpoint.
func NewHandler(*ingest.Receiver) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotImplemented) })
}
