// Package otlp receives OpenTelemetry metrics, over HTTP and gRPC.
package otlp

import (
	"mime"
	"net/http"
	"strings"
	"sync"

	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// service is what the two transports share.
type service struct {
	receiver *ingest.Receiver
	schema   jsonSchema
	decoders sync.Pool
}

func newService(receiver *ingest.Receiver) *service {
	return &service{receiver: receiver, schema: requestSchema(), decoders: sync.Pool{New: func() any { return new(decoder) }}}
}

// export stores the protobuf request that read returns.
func (s *service) export(q *ingest.Request, read func() ([]byte, error)) (pmetricotlp.ExportResponse, error) {
	response := pmetricotlp.NewExportResponse()
	return response, q.Run(func() error {
		body, err := read()
		if err != nil {
			return err
		}
		d := s.decoders.Get().(*decoder)
		rejected, err := d.decode(q, body)
		s.decoders.Put(d)
		if refusal := q.Refusal(); refusal != nil {
			response.PartialSuccess().SetRejectedDataPoints(rejected)
			response.PartialSuccess().SetErrorMessage(validText(refusal))
		}
		return err
	})
}

// validText returns a message that a protobuf string can hold.
func validText(err error) string { return strings.ToValidUTF8(err.Error(), "\uFFFD") }

// NewHandler returns the OTLP/HTTP endpoint.
func NewHandler(receiver *ingest.Receiver) http.Handler { return newService(receiver) }

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	contentType := r.Header.Get("Content-Type")
	media, _, _ := mime.ParseMediaType(contentType) // A faulty parameter is of no account.
	q := s.receiver.Begin(r.Context(), "otlp_http")
	response, err := s.export(q, func() ([]byte, error) {
		if media != protobufType && media != jsonType {
			return nil, intake.Unsupported("unsupported Content-Type %.200q: use %s or %s", contentType, protobufType, jsonType)
		}
		body, err := q.Read(intake.HTTPSource(w, r))
		if err != nil || media == protobufType {
			return body, err
		}
		return fromJSON(q, s.schema, body)
	})
	if media != jsonType {
		media = protobufType
	}
	if err != nil {
		intake.AsError(err).WriteHeader(w, media)
	} else {
		w.Header().Set("Content-Type", media)
	}
	_, _ = w.Write(marshalReply(response, err, media)) // A sender that has left needs no answer.
}

// marshalReply cannot fail, since the replies hold only numbers and valid text.
func marshalReply(response pmetricotlp.ExportResponse, failure error, media string) (reply []byte) {
	switch {
	case failure != nil && media == jsonType:
		reply, _ = protojson.Marshal(intake.AsError(failure).GRPCStatus().Proto())
	case failure != nil:
		reply, _ = proto.Marshal(intake.AsError(failure).GRPCStatus().Proto())
	case response.PartialSuccess().ErrorMessage() == "" && media == jsonType:
		reply = []byte("{}")
	case media == jsonType:
		reply, _ = response.MarshalJSON()
	default:
		reply = marshalResponse(response)
	}
	return reply
}

// marshalResponse leaves partial_success unset on full success, which pdata does not.
func marshalResponse(response pmetricotlp.ExportResponse) []byte {
	if response.PartialSuccess().ErrorMessage() == "" {
		return nil
	}
	reply, _ := response.MarshalProto()
	return reply
}
