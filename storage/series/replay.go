package series

import (
	"bytes"
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/table"
)

// replay rebuilds the buckets' unflushed generations from the logs that list them. They come back
// sealed, under their old ids, so that a flush which a crash cut short is overwritten and not repeated.
func (s *Store) replay(ctx context.Context, a *adoption) error {
	replayers := make([]*replayer, len(a.buckets))
	for number := range a.numbers.All() {
		replayers[number] = &replayer{store: s, bucket: a.buckets[number]}
	}
	// Each round takes every bucket's next listing, and reads each log that they name once.
	for round, more := 0, true; more; round++ {
		byWriter := map[uint32][]*replayer{}
		for number := range a.numbers.All() {
			if listings := a.buckets[number].listings; round < len(listings) {
				writer := listings[round].writer
				if byWriter[writer] == nil {
					byWriter[writer] = make([]*replayer, len(replayers))
				}
				replayers[number].begin(listings[round:])
				byWriter[writer][number] = replayers[number]
			}
		}
		for writer, replayers := range byWriter {
			if err := s.replayLog(ctx, writer, replayers); err != nil {
				return fmt.Errorf("replaying the log: %w", err)
			}
		}
		more = len(byWriter) > 0
	}
	for number := range a.numbers.All() {
		for _, g := range a.buckets[number].sealed {
			g.markQuiet(s.now().UnixMilli())
		}
	}
	return nil
}

type loggedRecord struct {
	to         *replayer
	generation generationID
	body       []byte
}

// replayLog reads one log on this goroutine, and shares its buckets among others.
func (s *Store) replayLog(ctx context.Context, writer uint32, replayers []*replayer) error {
	group, ctx := errgroup.WithContext(ctx)
	queues := make([]chan []loggedRecord, runtime.GOMAXPROCS(0))
	for i := range queues {
		queues[i] = make(chan []loggedRecord, 16)
		group.Go(func() error { return replayQueue(queues[i]) })
	}
	group.Go(func() error {
		for _, queue := range queues {
			defer close(queue)
		}
		scan := table.Scan{Ranges: []table.Range{table.PrefixRange(appendWriter(nil, writer))}, Background: true}
		return s.tables.log.Scan(ctx, scan, func(row []byte, cell *table.Cell) error {
			shares, err := shareRecords(cell.Value, replayers, len(queues))
			if err != nil {
				return corrupt(fmt.Sprintf("log row %x", row), err)
			}
			for i, records := range shares {
				select {
				case queues[i] <- records:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	})
	return group.Wait()
}

// shareRecords copies a row's wanted records, and divides them by bucket.
func shareRecords(row []byte, replayers []*replayer, workers int) (shares [][]loggedRecord, err error) {
	for len(row) > 0 {
		var bucket int
		var r loggedRecord
		if bucket, r.generation, r.body, row, err = cutRecord(row); err != nil || bucket >= len(replayers) {
			return nil, errMalformedRecord
		}
		if r.to = replayers[bucket]; r.to == nil || !r.to.wants(r.generation) {
			continue
		}
		if r.body = bytes.Clone(r.body); shares == nil {
			shares = make([][]loggedRecord, workers)
		}
		shares[bucket%workers] = append(shares[bucket%workers], r)
	}
	return shares, nil
}

func replayQueue(queue <-chan []loggedRecord) error {
	for records := range queue {
		for _, r := range records {
			if err := r.to.apply(r.generation, r.body); err != nil {
				return corrupt(fmt.Sprintf("a record of bucket %d", r.to.bucket.number), err)
			}
		}
	}
	return nil
}

// replayer applies one bucket's records in order.
type replayer struct {
	store  *Store
	bucket *bucket
	// The epochs of the listing at hand: a writer that adopted the bucket twice has two.
	from, until uint32
	generation  *generation
	// numbers takes the generation's series to those of the present roster, plus one.
	numbers []uint32
}

func (r *replayer) begin(listings []listing) {
	if r.from, r.until = listings[0].epoch, table.MaxEpoch+1; len(listings) > 1 {
		r.until = listings[1].epoch
	}
}

func (r *replayer) wants(id generationID) bool {
	return id > r.bucket.checkpoint && r.from <= id.epoch() && id.epoch() < r.until
}

func (r *replayer) apply(id generationID, record []byte) error {
	b := r.bucket
	if r.generation == nil || r.generation.id != id {
		r.generation, r.numbers = newGeneration(id, b.active.roster, r.store.now()), []uint32{}
		b.sealed, r.generation.tried = append(b.sealed, r.generation), true
	}
	points, definitions, err := splitRecord(record)
	if err != nil {
		return err
	}
	err = readDefinitions(definitions, func(logged uint32, ident *identity) error {
		if logged > maxSeriesPerBucket {
			return errMalformedRecord
		}
		series, err := r.store.enrol(b, ident, nil)
		r.numbers = append(r.numbers, make([]uint32, max(0, int(logged)+1-len(r.numbers)))...)
		r.numbers[logged] = series + 1
		return err
	})
	if err == nil {
		_, err = r.generation.apply(points, r.numbers)
	}
	return err
}
