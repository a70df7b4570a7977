package tableserver

import (
	"cmp"

	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/internal/wire"
	"github.com/salar/salar/storage/table"
)

// The field numbers of MutateRowsRequest, MutateRowsResponse and their parts.
const (
	bulkTable   = 1
	bulkEntries = 2
	bulkView    = 5

	entryRowKey      = 1
	entryMutations   = 2
	entryIdempotency = 3

	mutationSetCell = 1
	mutationOrigin  = 7

	setFamily    = 1
	setQualifier = 2
	setTimestamp = 3
	setValue     = 4

	responseEntries = 1
	resultIndex     = 1
	resultStatus    = 2
	statusCode      = 1
	statusMessage   = 2
)

// bulkRequest is a MutateRowsRequest read in place. The generated decoder allocates six objects for
// each cell, which costs more than storing it.
type bulkRequest struct {
	table, view string
	now         int64
	// rows and faults have an element for each entry.
	rows      []table.RowMutation
	faults    []error
	mutations []table.Mutation
	family    string
	malformed bool
	// lease has paid for a size of paid, unless it failed with unpaid.
	lease  intake.Account
	paid   int
	unpaid error
}

func (r *bulkRequest) GetTableName() string          { return r.table }
func (r *bulkRequest) GetAuthorizedViewName() string { return r.view }

func (s *dataServer) mutateRows(stream grpc.ServerStream) error {
	var message intake.Encoded
	if err := stream.RecvMsg(&message); err != nil {
		return err
	}
	req, ok := s.bulks.Get().(*bulkRequest)
	if !ok {
		req = &bulkRequest{}
	}
	defer s.bulks.Put(req)
	if err := req.decode(intake.FromContext(stream.Context()), message, s.now()); err != nil {
		return err
	}
	t, err := s.openTarget(stream.Context(), req, true)
	if err != nil {
		return err
	}
	schema, valid, size := t.Schema(), req.rows[:0], 0
	for i, row := range req.rows {
		if req.faults[i] == nil {
			req.faults[i] = schema.ValidateRow(row.Key, row.Mutations)
		}
		if req.faults[i] == nil {
			valid, size = append(valid, row), size+writeBytes(row.Key, row.Mutations)
		}
	}
	if err := reserveWrite(stream.Context(), size, 1); err != nil {
		return err
	}
	if err := t.Apply(stream.Context(), valid); err != nil {
		return err
	}
	return sendResults(stream, req.faults)
}

func sendResults(stream grpc.ServerStream, faults []error) error {
	response := make([]byte, 0, min(10*len(faults), responseBytes))
	var entry, result []byte
	for i, fault := range faults {
		if result = result[:0]; fault != nil {
			s := status.Convert(toStatus(fault))
			result = appendBytes(appendVarint(result, statusCode, uint64(s.Code())), statusMessage, s.Message())
		}
		entry = appendBytes(appendVarint(entry[:0], resultIndex, uint64(i)), resultStatus, result)
		if response = appendBytes(response, responseEntries, entry); len(response) >= responseBytes || i == len(faults)-1 {
			if err := stream.SendMsg(intake.Encoded(response)); err != nil {
				return err
			}
			response = response[:0]
		}
	}
	return nil
}

// next moves to a message's next field. It reports false at the end, and after any fault.
func (r *bulkRequest) next(fields *wire.Reader) bool {
	if !r.malformed && fields.Next() {
		return true
	}
	r.malformed = r.malformed || fields.Err() != nil
	return false
}

func (r *bulkRequest) decode(lease intake.Account, message []byte, now int64) error {
	*r = bulkRequest{lease: lease, now: now, rows: r.rows[:0], faults: r.faults[:0], mutations: r.mutations[:0]}
	for f := wire.NewReader(message); r.hasRoom() && r.next(&f); {
		switch f.Tag {
		case bulkTable<<3 | wire.Bytes:
			r.table = string(f.Bytes())
		case bulkView<<3 | wire.Bytes:
			r.view = string(f.Bytes())
		case bulkEntries<<3 | wire.Bytes:
			r.decodeEntry(f.Bytes())
		}
	}
	if r.malformed {
		return table.Invalidf("the request is not a MutateRowsRequest")
	}
	return cmp.Or(r.unpaid, checkMutationCount(r.size()), checkMutationCount(len(r.mutations)))
}

// size counts an entry without mutations as one, so that the limit bounds memory.
func (r *bulkRequest) size() int { return max(len(r.rows), len(r.mutations)) }

// hasRoom reports whether another entry or mutation may be decoded.
func (r *bulkRequest) hasRoom() bool {
	const instalment = 1024
	if r.size() > r.paid && r.unpaid == nil {
		r.paid, r.unpaid = r.paid+instalment, r.lease.Reserve(instalment*mutationWeight)
	}
	return r.unpaid == nil && r.size() <= maxMutations
}

func (r *bulkRequest) decodeEntry(message []byte) {
	var row table.RowMutation
	var fault error
	first, hasToken := len(r.mutations), false
	for f := wire.NewReader(message); r.hasRoom() && r.next(&f); {
		switch f.Tag {
		case entryRowKey<<3 | wire.Bytes:
			row.Key = f.Bytes()
		case entryIdempotency<<3 | wire.Bytes:
			hasToken = true
		case entryMutations<<3 | wire.Bytes:
			r.mutations = append(r.mutations, table.Mutation{})
			if err := r.decodeMutation(f.Bytes(), &r.mutations[len(r.mutations)-1]); fault == nil {
				fault = err
			}
		}
	}
	row.Mutations = r.mutations[first:]
	r.rows = append(r.rows, row)
	r.faults = append(r.faults, cmp.Or(fault, checkMutationCount(len(row.Mutations)), checkIdempotency(hasToken, row.Mutations)))
}

// decodeMutation reads SetCell itself and leaves other kinds to the generated decoder.
func (r *bulkRequest) decodeMutation(message []byte, m *table.Mutation) (err error) {
	var origin btpb.Mutation_TimestampOrigin
	sets, others := 0, 0
	for f := wire.NewReader(message); r.next(&f); {
		switch f.Tag {
		case mutationSetCell<<3 | wire.Bytes:
			r.decodeSetCell(f.Bytes(), m)
			sets++
		case mutationOrigin<<3 | wire.Varint:
			origin = btpb.Mutation_TimestampOrigin(f.Uint)
		default:
			others++
		}
	}
	if sets > 0 && others == 0 {
		m.Version = versionOf(m.Version, origin, r.now)
		return nil
	}
	var decoded btpb.Mutation
	r.malformed = r.malformed || proto.Unmarshal(message, &decoded) != nil
	*m, err = toMutation(&decoded, r.now)
	return err
}

func (r *bulkRequest) decodeSetCell(message []byte, m *table.Mutation) {
	for f := wire.NewReader(message); r.next(&f); {
		switch f.Tag {
		case setFamily<<3 | wire.Bytes:
			if string(f.Bytes()) != r.family {
				r.family = string(f.Bytes())
			}
			m.Family = r.family
		case setQualifier<<3 | wire.Bytes:
			m.Qualifier = f.Bytes()
		case setTimestamp<<3 | wire.Varint:
			m.Version = int64(f.Uint)
		case setValue<<3 | wire.Bytes:
			m.Value = f.Bytes()
		}
	}
}
