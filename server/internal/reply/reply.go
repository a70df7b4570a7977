// Package reply writes the server's own answers in the JSON envelope of Prometheus's API.
package reply

import (
	"encoding/json"
	"net/http"
	"strings"
)

// Data answers 200 with a value.
func Data(w http.ResponseWriter, data any) {
	write(w, http.StatusOK, map[string]any{"status": "success", "data": data})
}

// Error answers with a failure, and the header that its status calls for.
func Error(w http.ResponseWriter, status int, message string) {
	kind := strings.ReplaceAll(strings.ToLower(http.StatusText(status)), " ", "_")
	switch status {
	case http.StatusBadRequest:
		kind = "bad_data"
	case http.StatusServiceUnavailable:
		kind = "unavailable"
		w.Header().Set("Retry-After", "2")
	}
	write(w, status, map[string]any{"status": "error", "errorType": kind, "error": message})
}

func write(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A client that has left needs no answer.
}
