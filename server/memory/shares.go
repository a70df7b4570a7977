package memory

const (
	// reserve is what does not shrink with the limit: the program, the engine's write buffers,
	// connections, and garbage.
	reserve        = 160 << 20
	maxResultCache = 512 << 20
)

// Shares divide a memory limit. Store, Engine and Queries are each the limit that their package
// is told of, and takes its own fractions from. All at their fullest come to nine tenths of
// what the reserve leaves; docs/operations.md lists them.
type Shares struct {
	Store, Engine, Queries      int64
	Ingest, Tables, ResultCache int64
}

// Divide returns the shares of a limit.
func Divide(limit int64) Shares {
	usable := max(limit-reserve, limit/4)
	return Shares{
		Store:       usable,
		Engine:      usable / 2,
		Queries:     usable / 4 * 3,
		Ingest:      usable / 16,
		Tables:      usable / 32,
		ResultCache: min(usable/32, maxResultCache),
	}
}
