// Package engines opens the remote engine that a URL names.
package engines

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/salar/salar/storage/bigtable"
	"github.com/salar/salar/storage/cassandra"
	"github.com/salar/salar/storage/table"
)

// Options apply to every engine. The zero value is ready to use.
type Options struct {
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// IsURL tells the URL of an engine, even an unknown or mistyped one, from the name of a folder.
func IsURL(text string) bool {
	return strings.Contains(text, "://") || strings.HasPrefix(text, bigtable.Scheme+":") || strings.HasPrefix(text, cassandra.Scheme+":")
}

// Open connects to an engine whose tables are table.Conditional and table.Fenced. Its errors do not
// repeat the URL, which may hold a password.
func Open(ctx context.Context, url string, opts Options) (engine table.Engine, err error) {
	switch scheme, _, _ := strings.Cut(url, "://"); scheme {
	case bigtable.Scheme:
		engine, err = bigtable.Open(ctx, url, bigtable.Options{Registerer: opts.Registerer})
	case cassandra.Scheme:
		engine, err = cassandra.Open(ctx, url, cassandra.Options{Logger: opts.Logger, Registerer: opts.Registerer})
	default:
		err = errors.New("an engine's URL is bigtable://PROJECT/INSTANCE or cassandra://HOST[,HOST…]/KEYSPACE")
	}
	if err != nil {
		return nil, err
	}
	return engine, nil
}
