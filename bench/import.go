package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/salar/salar/bench/fleet"
	"github.com/salar/salar/bench/rig"
)

// lineScrapes is the most samples on one line of the file.
const lineScrapes = 720

// imported is what importing a file cost. Salar's memory is the server's and the command's.
type imported struct{ rate, flushedRate, peakMemory figures }

// importLines imports a JSON-lines file, and then one with four times its history, to show whether
// memory grows with the file.
func (b *bench) importLines(ctx context.Context, s size) error {
	small, err := b.importFile(ctx, "import quarter", size{s.series, max(1, s.scrapes/4)}, []storeName{salar})
	if err != nil {
		return err
	}
	whole, err := b.importFile(ctx, "import", s, []storeName{salar, victoria})
	if err != nil {
		return err
	}
	rate := unit{format: count, higherIsBetter: true}
	b.report.compare("import: samples a second", rate, whole.flushedRate, victoria, goal{must: 1})
	b.report.compare("import: the same, before the flush", rate, whole.rate, victoria, goal{must: 1})
	b.report.add(row{
		measure: "import: peak memory, 4x the file", unit: unit{format: byteSize}, values: whole.peakMemory,
		baseline: small.peakMemory[salar], against: "its own " + byteSize(small.peakMemory[salar]), goal: goal{must: 0.5},
	})
	return nil
}

func (b *bench) importFile(ctx context.Context, phase string, s size, stores []storeName) (imported, error) {
	f, path := fleet.New(b.fleet(s, deepInterval)), filepath.Join(b.work, fileName(phase)+".jsonl")
	samples, err := writeLines(path, f, s.scrapes)
	if err != nil {
		return imported{}, err
	}
	result := imported{figures{}, figures{}, figures{}}
	b.eachStore(ctx, phase, stores, nil, func(st *store) error {
		var commandMemory int64
		sent, err := st.measure(ctx, "send", func() (err error) {
			commandMemory, err = st.importFile(ctx, path)
			return errors.Join(err, st.expose(ctx))
		})
		if err != nil {
			return err
		}
		flushed, err := st.measure(ctx, "final flush", func() error { return st.flush(ctx) })
		if err != nil {
			return err
		}
		usage, err := st.Usage()
		if err := errors.Join(err, st.checkCount(ctx, f, s.scrapes, samples)); err != nil {
			return err
		}
		result.rate[st.name] = float64(samples) / sent.elapsed.Seconds()
		result.flushedRate[st.name] = float64(samples) / (sent.elapsed + flushed.elapsed).Seconds()
		result.peakMemory[st.name] = float64(usage.PeakMemory + commandMemory)
		return nil
	})
	return result, nil
}

// writeLines writes a fleet's scrapes in VictoriaMetrics's export format.
func writeLines(path string, f *fleet.Fleet, scrapes int) (samples int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	writer := bufio.NewWriterSize(file, 1<<20)
	encoder := json.NewEncoder(writer)
	var run fleet.Run
	for slot := range f.Slots() {
		host := f.Host(slot, 0)
		for first := 0; first < scrapes; first += lineScrapes {
			run.Take(host, first, min(first+lineScrapes, scrapes))
			for series := range host.Series {
				line := struct {
					Metric     map[string]string `json:"metric"`
					Values     []float64         `json:"values"`
					Timestamps []int64           `json:"timestamps"`
				}{host.Labels(series).Map(), run.Values(series), run.Times}
				if err := encoder.Encode(line); err != nil {
					return 0, err
				}
				samples += len(run.Times)
			}
		}
	}
	// The file must not still be going to disk while a store is timed.
	return samples, errors.Join(writer.Flush(), file.Sync())
}

// importFile imports in the way that each store's manual gives. For Salar that is a command, whose
// peak memory it returns.
func (s *store) importFile(ctx context.Context, path string) (peakMemory int64, err error) {
	if s.name == victoria {
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		_, err = s.Do(ctx, http.MethodPost, "/api/v1/import", nil, file)
		return 0, err
	}
	command := rig.Process{Path: s.Path, Args: []string{"import", "--server", s.URL, path}, LogFile: s.LogFile}
	if s.token != "" {
		command.Env = []string{"SALAR_TOKEN=" + s.token}
	}
	if err := command.Start(ctx); err != nil {
		return 0, err
	}
	// The peak is read while the command runs: the one reported at exit includes its parent's.
	for ; command.Running(); time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil {
			command.Kill()
		}
		if usage, err := command.Usage(); err == nil {
			peakMemory = max(peakMemory, usage.PeakMemory)
		}
	}
	return peakMemory, command.Wait()
}
