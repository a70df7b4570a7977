package jsonreply

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/salar/salar/internal/crew"
)

// Costs are in float points, which take about 32 bytes of text each.
const (
	sampleCost    = 8
	histogramCost = 32
	// A piece should fit in a buffer, or its worker has to wait for its turn to go on.
	pieceCost = spillBytes / 64
	// With fewer pieces than this, waking other cores costs more than it saves.
	minParallelPieces = 3
	// Sending is serial, and a few workers are enough to keep it busy.
	maxWorkers = 8
)

// List appends a list of n elements. A long one is cut into pieces by the elements' costs and
// encoded on several cores, so encode must be safe for concurrent use.
func (r *Reply) List(n int, cost func(i int) int, encode func(e *Encoder, i int)) {
	r.Raw("[")
	ends := pieceEnds(n, cost)
	if workers := min(runtime.GOMAXPROCS(0), maxWorkers); workers > 1 && len(ends)+1 >= minParallelPieces {
		r.send(r.Encoder)
		list := &parallelList{reply: r, ends: append(ends, n), encode: encode}
		list.run(workers)
	} else {
		for i := 0; i < n && r.err == nil; i++ {
			r.separate(i)
			encode(r.Encoder, i)
		}
	}
	r.Raw("]")
}

// pieceEnds returns where each piece but the last ends.
func pieceEnds(n int, cost func(i int) int) (ends []int) {
	sum := 0
	for i := range n - 1 {
		if sum += cost(i) + 1; sum >= pieceCost {
			ends, sum = append(ends, i+1), 0
		}
	}
	return ends
}

// parallelList has each worker encode a piece, wait for its turn and send it. The pieces leave in
// order, straight from the cache of the core that wrote them.
type parallelList struct {
	reply  *Reply
	ends   []int
	encode func(e *Encoder, i int)

	mu sync.Mutex
	// taken counts the pieces that workers have begun. The reply belongs to the worker whose turn it is.
	taken, turn int
	turned      sync.Cond
}

func (l *parallelList) run(workers int) {
	l.turned.L = &l.mu
	crew.Run(min(workers, len(l.ends)), func(int) { l.work() })
}

func (l *parallelList) work() {
	var piece int
	e := l.reply.pool.get(func(e *Encoder) {
		l.await(piece)
		l.reply.send(e)
	})
	defer l.reply.pool.put(e)
	for piece = l.take(); piece < len(l.ends); piece = l.take() {
		err := l.encodePiece(e, piece)
		l.await(piece)
		if err != nil {
			l.reply.err = err
		}
		l.reply.send(e)
		l.pass()
	}
}

// encodePiece turns a panic into a failed reply, as net/http would in the handler's own goroutine.
func (l *parallelList) encodePiece(e *Encoder, piece int) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("encoding a reply: %v", cause)
		}
	}()
	first := 0
	if piece > 0 {
		first = l.ends[piece-1]
	}
	for i := first; i < l.ends[piece]; i++ {
		e.separate(i)
		l.encode(e, i)
	}
	return nil
}

func (l *parallelList) take() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.taken++
	return l.taken - 1
}

func (l *parallelList) await(piece int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.turn != piece {
		l.turned.Wait()
	}
}

// pass ends a turn. After a failure it leaves no more pieces to take.
func (l *parallelList) pass() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reply.err != nil {
		l.taken = len(l.ends)
	}
	l.turn++
	l.turned.Broadcast()
}
