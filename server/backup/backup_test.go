package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/durable"
	"github.com/salar/salar/server/folder"
)

// tree is the files of a store, by name.
type tree map[string]string

func before() tree {
	return tree{"data/1.sst": strings.Repeat("kept", 10), "data/2.sst": "compacted", "log/3.log": "first", "log/marker": ""}
}

func after() tree {
	return tree{"data/1.sst": before()["data/1.sst"], "data/4.sst": "merged", "log/3.log": "later", "log/marker": ""}
}

// origin serves backups of a folder. As in the engine's checkpoints, tables are links and the
// other files are copies.
type origin struct {
	*Source
	url   string
	files tree
}

func newOrigin(t *testing.T) *origin {
	t.Helper()
	root := t.TempDir()
	o := &origin{files: before()}
	o.Source = &Source{
		FS: vfs.Default, Dir: filepath.Join(root, "checkpoint"), Logger: slog.New(slog.DiscardHandler),
		StoreID: func(context.Context) (string, error) { return root, nil },
		Checkpoint: func(dir string) error {
			copies := fstest.MapFS{}
			for name, text := range o.files {
				copies[name] = &fstest.MapFile{Data: []byte(text)}
			}
			err := os.CopyFS(dir, copies)
			table, kept := filepath.Join(dir, "data/1.sst"), filepath.Join(root, "1.sst")
			if os.Link(table, kept) != nil {
				err = errors.Join(err, os.Remove(table), os.Link(kept, table))
			}
			return err
		},
	}
	server := httptest.NewServer(o.Source)
	t.Cleanup(server.Close)
	o.url = server.URL
	return o
}

func (o *origin) download(request []byte) ([]byte, error) {
	response, err := http.Post(o.url, "application/json", bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", response.Status, body)
	}
	return body, err
}

func (o *origin) fetch(request []byte) (io.ReadCloser, error) {
	body, err := o.download(request)
	return io.NopCloser(bytes.NewReader(body)), err
}

func (o *origin) take(t *testing.T, fs vfs.FS) Result {
	t.Helper()
	result, err := Take(fs, "/backups/a", o.fetch)
	require.NoError(t, err)
	return result
}

// withBackup returns a disk that holds a backup of before, and an origin that has moved on.
func withBackup(t *testing.T) (*vfs.MemFS, *origin) {
	t.Helper()
	fs, o := vfs.NewCrashableMem(), newOrigin(t)
	o.take(t, fs)
	o.files = after()
	return fs, o
}

func readTree(t *testing.T, fs vfs.FS, dir string) tree {
	t.Helper()
	var listing Manifest
	require.NoError(t, (&Source{FS: fs, Dir: dir}).list(&listing, ""))
	files := tree{}
	for _, f := range listing.Files {
		var text strings.Builder
		_, err := copyFileHashed(&text, fs, fs.PathJoin(dir, f.Name))
		require.NoError(t, err)
		files[f.Name] = text.String()
	}
	return files
}

func powerCut(fs *vfs.MemFS) *vfs.MemFS { return fs.CrashClone(vfs.CrashCloneCfg{}) }

// restored returns what the backup holds after a power cut.
func restored(t *testing.T, fs *vfs.MemFS) tree {
	t.Helper()
	fs = powerCut(fs)
	_, err := Restore(fs, "/backups/a", "/new/data")
	require.NoError(t, err)
	return readTree(t, powerCut(fs), "/new/data/store")
}

func overwrite(t *testing.T, fs vfs.FS, path, text string) {
	t.Helper()
	require.NoError(t, durable.MakeFolder(fs, fs.PathDir(path)))
	require.NoError(t, writeSynced(fs, path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}))
}

func TestLaterBackupsCopyOnlyWhatChanged(t *testing.T) {
	fs, o := withBackup(t)
	require.Equal(t, before(), restored(t, fs))
	require.EqualValues(t, len("merged")+len("later"), o.take(t, fs).Copied)
	require.Equal(t, after(), restored(t, fs))
	require.Len(t, readTree(t, fs, "/backups/a/files"), len(after()))
	require.NoDirExists(t, o.Dir)
}

// eachFault runs f with an error at its first file operation, then at its second, and so on. It
// checks the disk as the error left it, and as power cuts at that moment might have.
func eachFault(t *testing.T, start *vfs.MemFS, f func(vfs.FS) error, check func(fs *vfs.MemFS, succeeded bool)) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for step := 0; ; step++ {
		fs, seen := powerCut(start), 0
		var cuts []*vfs.MemFS
		err := f(errorfs.Wrap(fs, errorfs.InjectorFunc(func(errorfs.Op) error {
			if seen++; seen-1 != step {
				return nil
			}
			for _, percent := range []int{0, 50, 50, 100} {
				cuts = append(cuts, fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: random}))
			}
			return errorfs.ErrInjected
		})))
		check(fs, err == nil)
		for _, cut := range cuts {
			check(cut, false)
		}
		if cuts == nil {
			require.NoError(t, err)
			require.Greater(t, step, 20)
			return
		}
	}
}

func TestFaultsInABackupLeaveAWholeOne(t *testing.T) {
	start, o := withBackup(t)
	eachFault(t, start, func(fs vfs.FS) error {
		_, err := Take(fs, "/backups/a", o.fetch)
		return err
	}, func(fs *vfs.MemFS, succeeded bool) {
		if got := restored(t, fs); succeeded || !reflect.DeepEqual(got, before()) {
			require.Equal(t, after(), got)
		}
		o.take(t, fs)
		require.Equal(t, after(), restored(t, fs))
	})
}

func TestFaultsInARestoreLeaveAWholeStoreOrNone(t *testing.T) {
	start, _ := withBackup(t)
	restore := func(fs vfs.FS) error {
		_, err := Restore(fs, "/backups/a", "/data")
		return err
	}
	eachFault(t, start, restore, func(fs *vfs.MemFS, succeeded bool) {
		fs = powerCut(fs)
		if exists, _ := folder.Exists(fs, "/data/store"); !exists {
			require.False(t, succeeded)
			require.NoError(t, restore(fs))
		}
		require.Equal(t, before(), readTree(t, fs, "/data/store"))
	})
}

func TestFaultsInTheServerLeaveTheEarlierBackup(t *testing.T) {
	fs, o := withBackup(t)
	failures := 0
	for step := range int32(30) {
		o.busy.Lock() // The last request may still be cleaning up.
		o.FS = errorfs.Wrap(vfs.Default, errorfs.ErrInjected.If(errorfs.OnIndex(step)))
		o.busy.Unlock()
		disk, want := powerCut(fs), after()
		if _, err := Take(disk, "/backups/a", o.fetch); err != nil {
			want = before()
			failures++
		}
		require.Equal(t, want, restored(t, disk))
	}
	require.Greater(t, failures, 10)
}

func TestBrokenTransfersLeaveTheEarlierBackup(t *testing.T) {
	fs, o := withBackup(t)
	attempt := func(spoil func([]byte) io.Reader) error {
		fs := powerCut(fs)
		_, err := Take(fs, "/backups/a", func(request []byte) (io.ReadCloser, error) {
			body, err := o.download(request)
			return io.NopCloser(spoil(body)), err
		})
		require.Equal(t, before(), restored(t, fs))
		return err
	}
	for percent := 0; percent <= 100; percent += 2 {
		require.Error(t, attempt(func(body []byte) io.Reader {
			return bytes.NewReader(body[:bytes.LastIndexByte(body, '}')*percent/100])
		}))
	}
	require.Error(t, attempt(func(body []byte) io.Reader { return iotest.TimeoutReader(bytes.NewReader(body)) }))
	require.ErrorContains(t, attempt(func(body []byte) io.Reader {
		return bytes.NewReader(bytes.Replace(body, []byte("merged"), []byte("marred"), 1))
	}), "did not arrive intact")
}

func TestDamageIsReportedAndTheNextBackupMendsIt(t *testing.T) {
	fs, o := withBackup(t)
	table := o.take(t, fs).Files[0]
	overwrite(t, fs, "/backups/a/files/"+table.SHA256, strings.Repeat("lost", 10))
	_, err := Restore(fs, "/backups/a", "/data")
	require.ErrorContains(t, err, "data/1.sst) does not match its checksum")
	require.Equal(t, tree{folder.LockFile: ""}, readTree(t, fs, "/data"))

	o.take(t, fs)
	require.Equal(t, after(), restored(t, fs))
}

func TestBadManifestsAreRefused(t *testing.T) {
	fs, o := withBackup(t)
	good := o.take(t, fs).Manifest
	encode := func(m Manifest) string {
		text, err := m.encode()
		require.NoError(t, err)
		return string(text)
	}
	for want, text := range map[string]string{
		"checksum does not match": strings.Replace(encode(*good), "1.sst", "7.sst", 1),
		"unexpected EOF":          encode(*good)[:100],
		"has format 2":            encode(Manifest{Format: 2}),
		`entry for "../out"`:      encode(Manifest{Format: 1, Files: []File{{Name: "../out", SHA256: good.Files[0].SHA256}}}),
		`entry for "in"`:          encode(Manifest{Format: 1, Files: []File{{Name: "in", SHA256: "../manifest.json"}}}),
	} {
		overwrite(t, fs, "/backups/a/manifest.json", text)
		_, err := Restore(fs, "/backups/a", "/data")
		require.ErrorContains(t, err, want)
	}
}

func TestNothingElseIsOverwritten(t *testing.T) {
	fs, o := withBackup(t)
	overwrite(t, fs, "/data/store/table", "precious")

	_, err := Restore(fs, "/backups/a", "/data")
	require.ErrorContains(t, err, "never overwrites")
	_, err = Take(fs, "/data", o.fetch)
	require.ErrorContains(t, err, `already holds "store"`)
	require.Equal(t, tree{"store/table": "precious"}, readTree(t, fs, "/data"))

	_, err = Take(fs, "/backups/a", newOrigin(t).fetch)
	require.ErrorContains(t, err, "a backup of another store")
	require.Equal(t, before(), restored(t, fs))

	_, err = Restore(fs, "/nowhere", "/other")
	require.ErrorContains(t, err, "no finished backup")
}
