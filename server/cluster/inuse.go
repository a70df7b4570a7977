package cluster

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/salar/salar/storage/table"
)

// InUse reports whether a node runs on the engine. If the chart lists any, it watches their
// heartbeats for as long as another node would. It writes nothing.
func InUse(ctx context.Context, engine table.Engine) (bool, error) {
	t, err := engine.OpenTable(ctx, Table)
	if errors.Is(err, table.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	r := registry{Table: t}
	first, _, err := r.survey(ctx, nil)
	if err != nil || len(first.members) == 0 {
		return false, err
	}
	_, before, err := r.survey(ctx, first.members)
	if err != nil {
		return false, err
	}
	for start := time.Now(); time.Since(start) < silentBeats*defaultBeat; {
		sleep(ctx, defaultBeat/4, nil)
		now, beats, err := r.survey(ctx, first.members)
		if err != nil {
			return false, err
		}
		for id, last := range beats {
			if now.version != first.version || !bytes.Equal(last, before[id]) {
				return true, nil
			}
		}
	}
	return false, nil
}
