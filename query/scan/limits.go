package scan

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Limit names something that bounds a query.
type Limit string

// The limits on queries.
const (
	LimitText    Limit = "query text"
	LimitNesting Limit = "query nesting"
	LimitSteps   Limit = "query steps"
	LimitTime    Limit = "query time"
	LimitMemory  Limit = "query memory"
	// LimitServerMemory is met through no fault of the query, which may succeed later.
	LimitServerMemory Limit = "memory for all running queries"
)

// LimitError refuses a query that goes past a limit.
type LimitError struct {
	Limit Limit
	// Max is the limit's value, with its unit.
	Max string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the limit on %s (%s) is exceeded", e.Limit, e.Max)
}

// BytesExceeded returns the error of a limit that is measured in bytes.
func BytesExceeded(limit Limit, bytes int64) *LimitError {
	return &LimitError{Limit: limit, Max: humanize.IBytes(uint64(bytes))}
}

// QueryMemory returns the bytes that one query may hold.
func (e *Executor) QueryMemory() int64 { return e.queryLimit }

// Reserved returns the bytes that all queries hold.
func (e *Executor) Reserved() int64 { return e.reserved.Load() }

// Reserve charges the job for memory that it is about to allocate, or returns a *LimitError. When
// memory is short, heavy jobs wait here and go on one at a time.
func (j *Job) Reserve(bytes int64) error {
	if j.needsHeadroom(bytes) {
		if err := j.awaitHeadroom(); err != nil {
			return err
		}
	}
	return j.reserve(bytes)
}

func (j *Job) reserve(bytes int64) error {
	e := j.executor
	if bytes < 0 || bytes > e.queryLimit { // A size that overflowed is negative.
		return BytesExceeded(LimitMemory, e.queryLimit)
	}
	own, all := j.reserved.Add(bytes), e.reserved.Add(bytes)
	if own <= e.queryLimit && all <= e.serverLimit {
		return nil
	}
	j.Release(bytes)
	if own > e.queryLimit {
		return BytesExceeded(LimitMemory, e.queryLimit)
	}
	return BytesExceeded(LimitServerMemory, e.serverLimit)
}

// Release returns reserved memory before the job is closed.
func (j *Job) Release(bytes int64) {
	j.reserved.Add(-bytes)
	j.executor.reserved.Add(-bytes)
}

// Reserved returns the bytes that the job holds.
func (j *Job) Reserved() int64 { return j.reserved.Load() }
