package intake

import (
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// largeReply is the size from which a reply is charged for. gRPC queues only 64 KiB of smaller ones.
const largeReply = 32 << 10

// reply is a message on its way out. It is the pool of its own buffer, and so learns when gRPC has
// written or dropped it.
type reply struct {
	message any
	size    int
	// gone closes when the buffer is free. It is nil for a small reply.
	gone chan struct{}
}

func newReply(message any) *reply {
	r := &reply{message: message}
	if encoded, ok := message.(Encoded); ok {
		r.size = len(encoded)
	} else {
		r.size = proto.Size(message.(proto.Message))
	}
	if r.size >= largeReply {
		r.gone = make(chan struct{})
	}
	return r
}

// Get implements mem.BufferPool. gRPC's pool would keep a buffer of any size.
func (r *reply) Get(size int) *[]byte {
	if size > 1<<maxClass || mem.IsBelowBufferPoolingThreshold(size) {
		return new(make([]byte, size))
	}
	return mem.DefaultBufferPool().Get(size)
}

// Put implements mem.BufferPool.
func (r *reply) Put(b *[]byte) {
	if r.size <= 1<<maxClass {
		mem.DefaultBufferPool().Put(b)
	}
	if r.gone != nil {
		close(r.gone)
	}
}

func (r *reply) marshal() (_ mem.BufferSlice, err error) {
	b := r.Get(r.size)
	if encoded, ok := r.message.(Encoded); ok {
		copy(*b, encoded)
	} else if *b, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend((*b)[:0], r.message.(proto.Message)); err != nil {
		r.Put(b)
		return nil, err
	}
	return mem.BufferSlice{mem.NewBuffer(b, r)}, nil
}

// gRPC takes codecs only during initialisation.
func init() { encoding.RegisterCodecV2(replyCodec{encoding.GetCodecV2(protocodec.Name)}) }

// replyCodec is gRPC's protobuf codec, taught to take a reply or an Encoded message.
type replyCodec struct{ encoding.CodecV2 }

func (c replyCodec) Marshal(v any) (mem.BufferSlice, error) {
	switch message := v.(type) {
	case *reply:
		return message.marshal()
	case Encoded:
		return newReply(message).marshal()
	}
	return c.CodecV2.Marshal(v)
}

func (c replyCodec) Unmarshal(data mem.BufferSlice, v any) error {
	if encoded, ok := v.(*Encoded); ok {
		*encoded = data.Materialize()
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}
