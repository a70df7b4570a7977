package bigtable

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/traffic"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// call makes one call of the client, which by itself would retry most of them for ever.
func (e *Engine) call(ctx context.Context, op traffic.Operation, bytes int, request func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	e.meter.Request(op, bytes)
	return translate(ctx, request(bounded))
}

// callUntilDone is call for a request that is safe to repeat, though the client cannot know it.
func (e *Engine) callUntilDone(ctx context.Context, op traffic.Operation, bytes int, request func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	for {
		e.meter.Request(op, bytes)
		err := translate(ctx, request(bounded))
		if !errors.Is(err, table.ErrUnavailable) {
			return err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-bounded.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

// translate turns an error of the client into one of package table's, or into that of the caller's
// context. The result holds no gRPC status, which a server above would pass on as its own.
func translate(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	reply, ok := status.FromError(err)
	if !ok {
		reply = status.FromContextError(err)
	}
	var kind error
	switch reply.Code() {
	case codes.NotFound:
		kind = table.ErrNotFound
	case codes.AlreadyExists:
		kind = table.ErrExists
	case codes.InvalidArgument:
		kind = table.ErrInvalid
	case codes.DataLoss:
		kind = table.ErrCorrupt
	case codes.DeadlineExceeded:
		return fmt.Errorf("%w: Bigtable did not answer in time", table.ErrUnavailable)
	case codes.Unavailable, codes.Aborted, codes.ResourceExhausted, codes.Internal, codes.Canceled:
		kind = table.ErrUnavailable
	case codes.PermissionDenied, codes.Unauthenticated:
		kind = errors.New("check the credentials and their IAM roles")
	default:
		kind = errors.New("the request failed")
	}
	return fmt.Errorf("%w: Bigtable says %s: %s", kind, reply.Code(), reply.Message())
}
