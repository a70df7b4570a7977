package load

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
)

func serve(t *testing.T, handle func(w http.ResponseWriter, body string)) *rig.Server {
	var lock sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Header.Get("Content-Encoding") != "snappy" || r.Header.Get("Authorization") != "Bearer x" {
			w.WriteHeader(http.StatusTeapot)
			return
		}
		lock.Lock()
		defer lock.Unlock()
		handle(w, string(body))
	}))
	t.Cleanup(server.Close)
	return &rig.Server{Addr: server.Listener.Addr().String(), Client: rig.Client{Header: http.Header{"Authorization": {"Bearer x"}}}}
}

func twoRounds() []Round {
	return []Round{{Bodies: [Lanes][][]byte{{[]byte("first"), []byte("second")}}}, {Bodies: [Lanes][][]byte{1: {[]byte("third")}}}}
}

func TestSendRetriesOverloadAndRedialsInOrder(t *testing.T) {
	var received []string
	server := serve(t, func(w http.ResponseWriter, body string) {
		if received = append(received, body); len(received) == 1 {
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	retries, err := Send(t.Context(), server, "/", RemoteWrite1, twoRounds(), Pace{})
	require.NoError(t, err)
	require.Equal(t, 1, retries)
	require.Equal(t, []string{"first", "first", "second", "third"}, received)
}

func TestSendStopsAtARefusal(t *testing.T) {
	requests := 0
	server := serve(t, func(w http.ResponseWriter, _ string) {
		requests++
		http.Error(w, "out of bounds", http.StatusBadRequest)
	})
	_, err := Send(t.Context(), server, "/", RemoteWrite1, twoRounds(), Pace{})
	require.ErrorContains(t, err, "HTTP 400: out of bounds")
	require.Equal(t, 1, requests)
}
