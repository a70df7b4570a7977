package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"cloud.google.com/go/bigtable"
	btpb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/storage/tableserver/loopback"
)

const (
	instance   = "projects/bench/instances/bench"
	tableID    = "bench"
	family     = "f"
	valueBytes = 64
	// batchCells is the size of each MutateRows call.
	batchCells = 1000
	scanRounds = 3
)

// server is a running server with one table.
type server struct {
	process *rig.Process
	raw     btpb.BigtableClient
	table   *bigtable.Table
}

func withServer(ctx context.Context, prepare func() (*rig.Process, string, error), use func(*server) error) error {
	process, addr, err := prepare()
	if err != nil {
		return err
	}
	if err := process.Start(ctx); err != nil {
		return err
	}
	defer process.Kill()
	c, err := loopback.Dial(ctx, addr, "bench", "bench")
	if err != nil {
		return err
	}
	defer c.Conn.Close()
	s := &server{process: process, raw: btpb.NewBigtableClient(c.Conn), table: c.Data.Open(tableID)}
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if _, err := s.raw.PingAndWarm(starting, &btpb.PingAndWarmRequest{Name: instance}, grpc.WaitForReady(true)); err != nil {
		return fmt.Errorf("%w\n%s", err, process.LogTail(10))
	}
	if err := c.Admin.CreateTableFromConf(ctx, &bigtable.TableConf{TableID: tableID, ColumnFamilies: map[string]bigtable.Family{family: {}}}); err != nil {
		return err
	}
	return use(s)
}

// shape is a table's size. Its cells are numbered row by row.
type shape struct{ rows, columns int }

func (s shape) cells() int { return s.rows * s.columns }

// name scatters numbers over the key space, so that neither rows nor columns arrive in order.
func name(n int) string { return fmt.Sprintf("%016x", uint64(n)*0x9e3779b97f4a7c15) }

// value returns incompressible bytes that start with the cell's number.
func value(cell int) []byte {
	b, noise := binary.BigEndian.AppendUint64(make([]byte, 0, valueBytes), uint64(cell)), rand.NewPCG(uint64(cell), 0)
	for len(b) < valueBytes {
		b = binary.BigEndian.AppendUint64(b, noise.Uint64())
	}
	return b
}

// each shares the numbers below n among concurrent workers.
func each(n, workers int, f func(i int) error) error {
	var group errgroup.Group
	var next atomic.Int64
	for range workers {
		group.Go(func() (err error) {
			for i := int(next.Add(1)) - 1; i < n && err == nil; i = int(next.Add(1)) - 1 {
				err = f(i)
			}
			return err
		})
	}
	return group.Wait()
}

type batch struct {
	keys      []string
	mutations []*bigtable.Mutation
}

func (s shape) batches() int { return (s.cells() + batchCells - 1) / batchCells }

func (s shape) batch(i int) (b batch) {
	for cell := i * batchCells; cell < min((i+1)*batchCells, s.cells()); cell++ {
		m := bigtable.NewMutation()
		m.Set(family, name(cell%s.columns), 0, value(cell))
		b.keys, b.mutations = append(b.keys, name(cell/s.columns)), append(b.mutations, m)
	}
	return b
}

func (s *server) send(ctx context.Context, b batch) error {
	failures, err := s.table.ApplyBulk(ctx, b.keys, b.mutations)
	return errors.Join(append(failures, err)...)
}

func (s *server) write(ctx context.Context, shape shape, clients int) error {
	return each(shape.batches(), clients, func(i int) error { return s.send(ctx, shape.batch(i)) })
}

// tally checks that a scan returned each cell once, by their count and the sum of their numbers.
type tally struct{ cells, sum int }

func (t *tally) add(value []byte) {
	if len(value) == valueBytes {
		t.cells, t.sum = t.cells+1, t.sum+int(binary.BigEndian.Uint64(value))
	}
}

func (t tally) check(s shape) error {
	if n := s.cells(); t.cells != n || t.sum != n*(n-1)/2 {
		return fmt.Errorf("a scan returned %d cells, which are not the %d written", t.cells, n)
	}
	return nil
}

// scanChunks reads the stream itself, since Google's client holds each row whole.
func (s *server) scanChunks(ctx context.Context, shape shape) error {
	stream, err := s.raw.ReadRows(ctx, &btpb.ReadRowsRequest{TableName: instance + "/tables/" + tableID})
	var t tally
	for err == nil {
		var response *btpb.ReadRowsResponse
		response, err = stream.Recv()
		for _, chunk := range response.GetChunks() {
			t.add(chunk.GetValue())
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return t.check(shape)
}

func (s *server) scanRows(ctx context.Context, shape shape) error {
	var t tally
	err := s.table.ReadRows(ctx, bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		for _, item := range row[family] {
			t.add(item.Value)
		}
		return true
	})
	return errors.Join(err, t.check(shape))
}

func (s *server) readRow(ctx context.Context, n int) error {
	row, err := s.table.ReadRow(ctx, name(n))
	if err == nil && (len(row[family]) != 1 || !bytes.Equal(row[family][0].Value, value(n))) {
		return fmt.Errorf("row %s is not what was written", name(n))
	}
	return err
}

type timing struct {
	name                     string
	rowsPerSecond, cpuMicros float64
}

// timeWorkloads goes through Google's client. Batches are built before the clock starts.
func (s *server) timeWorkloads(ctx context.Context, o options) (timings []timing, err error) {
	shape := shape{rows: o.Rows, columns: 1}
	batches := make([]batch, shape.batches())
	for i := range batches {
		batches[i] = shape.batch(i)
	}
	for _, w := range []struct {
		name                 string
		rows, calls, clients int
		call                 func(i int) error
	}{
		{"Batched writes", o.Rows, len(batches), o.Clients, func(i int) error { return s.send(ctx, batches[i]) }},
		{"Scans", scanRounds * o.Rows, scanRounds, 1, func(int) error { return s.scanRows(ctx, shape) }},
		{"Point reads", o.Reads, o.Reads, o.Clients, func(i int) error { return s.readRow(ctx, i*7919%o.Rows) }},
	} {
		before, beforeErr := s.process.Usage()
		start := time.Now()
		err := each(w.calls, w.clients, w.call)
		elapsed := time.Since(start)
		after, afterErr := s.process.Usage()
		if err := errors.Join(err, beforeErr, afterErr); err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
		rows := float64(w.rows)
		timings = append(timings, timing{w.name, rows / elapsed.Seconds(), float64((after.CPU - before.CPU).Microseconds()) / rows})
	}
	return timings, nil
}
