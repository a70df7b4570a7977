package load

import (
	"net/http"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/rig"
)

// Protocol is a way to push samples.
type Protocol string

// The protocols. OTLP is protobuf over HTTP: gzipped as the Collector sends it, or plain as the
// SDKs do.
const (
	RemoteWrite1 Protocol = "rw1"
	RemoteWrite2 Protocol = "rw2"
	OTLP         Protocol = "otlp"
	PlainOTLP    Protocol = "otlp-plain"
)

// IsOTLP tells OTLP from remote-write.
func (p Protocol) IsOTLP() bool { return p == OTLP || p == PlainOTLP }

// Header returns the headers of a request.
func (p Protocol) Header() http.Header {
	switch p {
	case RemoteWrite1:
		return rig.RemoteWrite1.Header()
	case RemoteWrite2:
		return rig.RemoteWrite2.Header()
	case OTLP:
		return http.Header{"Content-Type": {"application/x-protobuf"}, "Content-Encoding": {"gzip"}}
	default:
		return http.Header{"Content-Type": {"application/x-protobuf"}}
	}
}

// builder builds one request at a time.
type builder interface {
	// prepare does what is needed only once for a host.
	prepare(host *fleet.Host) addFunc
	// finish returns the body, which is valid until the next call, and starts a new request.
	finish() []byte
}

// addFunc adds the samples of one of a host's instruments to the present request.
type addFunc func(instrument int, run *fleet.Run)

func (p Protocol) newBuilder(delta bool) builder {
	switch p {
	case RemoteWrite1:
		return &remoteWrite1{}
	case RemoteWrite2:
		return newRemoteWrite2()
	default:
		return newOTLP(delta, p == OTLP)
	}
}
