package tableserver_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/salar/salar/storage/tableserver"
	"github.com/salar/salar/storage/tableserver/loopback"
	"github.com/salar/salar/storage/tablet"
)

// childVariable makes TestSurvivesKill the server, on the folder that it names.
const childVariable = "SALAR_TEST_TABLE_SERVER"

// serveAsChild prints its address and serves until it is killed or its parent is gone.
func serveAsChild(t *testing.T, dir string) {
	engine, err := tablet.Open(dir, tablet.Options{})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	tableserver.Register(server, engine, tableserver.Options{})
	go func() { _ = server.Serve(listener) }()
	fmt.Println(listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func startChild(t *testing.T, dir string) (c *loopback.Clients, kill func()) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSurvivesKill$")
	child.Env = append(os.Environ(), childVariable+"="+dir)
	_, err := child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	kill = sync.OnceFunc(func() {
		_ = child.Process.Kill()
		_ = child.Wait()
	})
	t.Cleanup(kill)
	var addr string
	if _, err = fmt.Fscanln(output, &addr); err != nil {
		report, _ := io.ReadAll(output)
		t.Fatalf("the server did not start: %v\n%s", err, report)
	}
	return dial(t, addr, "p", "i"), kill
}

// TestSurvivesKill has writers add numbered rows of two cells until the server gets SIGKILL.
func TestSurvivesKill(t *testing.T) {
	if dir := os.Getenv(childVariable); dir != "" {
		serveAsChild(t, dir)
		return
	}
	const writers = 3
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 0))
	c, kill := startChild(t, dir)
	require.NoError(t, c.Admin.CreateTableFromConf(t.Context(), &bigtable.TableConf{TableID: "t", ColumnFamilies: map[string]bigtable.Family{"f": {}, "g": {}}}))

	var acknowledged [writers]atomic.Int64
	for range 3 {
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		for writer := range writers {
			running.Go(func() {
				for writeNumbered(ctx, c.Data.Open("t"), numberedKey(writer, acknowledged[writer].Load())) == nil {
					acknowledged[writer].Add(1)
				}
			})
		}
		enough := acknowledged[0].Load() + 20 + random.Int64N(60)
		require.Eventually(t, func() bool { return acknowledged[0].Load() >= enough }, time.Minute, time.Millisecond)
		kill()
		stop()
		running.Wait()

		c, kill = startChild(t, dir)
		for writer := range writers {
			var rows int64
			require.NoError(t, c.Data.Open("t").ReadRows(t.Context(), bigtable.PrefixRange(fmt.Sprint(writer)), func(row bigtable.Row) bool {
				require.Len(t, row, 2, "both families")
				require.Equal(t, numberedKey(writer, rows), string(row["g"][0].Value))
				rows++
				return true
			}))
			require.Contains(t, []int64{0, 1}, rows-acknowledged[writer].Load(), "only the write in progress may be in doubt")
		}
	}
}

func numberedKey(writer int, n int64) string { return fmt.Sprintf("%d/%08d", writer, n) }

func writeNumbered(ctx context.Context, to *bigtable.Table, key string) error {
	m := set("g", "", 0, key)
	m.Set("f", "", 0, make([]byte, 20_000))
	return to.Apply(ctx, key, m)
}
