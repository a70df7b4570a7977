package config

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
)

// Bytes is a size such as 512MiB, 20GB or 1048576.
type Bytes int64

// UnmarshalText parses a size.
func (b *Bytes) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The library drops commas, and would read 1,5GB as 15GB.
	if err != nil || n > math.MaxInt64 || bytes.ContainsRune(text, ',') {
		return fmt.Errorf("%q is not a size such as 512MiB or 20GB", text)
	}
	*b = Bytes(n)
	return nil
}

func (b Bytes) String() string { return humanize.IBytes(uint64(b)) }

// Duration is a length of time in Prometheus's notation, such as 90s, 30d or 1y.
type Duration time.Duration

// UnmarshalText parses a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := model.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a duration such as 90s, 30d or 1y", text)
	}
	*d = Duration(parsed)
	return nil
}

func (d Duration) String() string { return model.Duration(d).String() }
