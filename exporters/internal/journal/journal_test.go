//go:build linux || darwin

package journal

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/test/must"
)

func create(t *testing.T, size int) (w *Writer, path string, reports chan error) {
	t.Helper()
	path, reports = filepath.Join(t.TempDir(), "j"), make(chan error, 9)
	w, err := Create(path, size, "owner", func(err error) { reports <- err })
	must.Succeed(t, err)
	return w, path, reports
}

func sorted(entries [][]byte) [][]byte {
	return slices.SortedFunc(slices.Values(entries), bytes.Compare)
}

func TestEntriesReadBackWhilePagesAreReused(t *testing.T) {
	w, path, _ := create(t, 64<<10)
	dice := rand.New(rand.NewPCG(1, 2))
	var entries [20]Entry
	model := make([][]byte, len(entries))
	for range 20_000 {
		i := dice.IntN(len(entries))
		if dice.IntN(4) == 0 || len(model[i]) > 2000 {
			w.Free(&entries[i])
			model[i] = nil
			continue
		}
		data := bytes.Repeat([]byte{byte(dice.Int())}, 1+dice.IntN(2*payloadBytes))
		w.Append(&entries[i], data)
		model[i] = append(model[i], data...)
	}
	w.Set(Clock, 7)
	_, err := Read(path)
	assert.ErrorIs(t, err, ErrLive)
	assert.ErrorIs(t, Shrink(path), ErrLive)
	must.Succeed(t, w.Close(true))
	must.Succeed(t, Shrink(path))
	c, err := Read(path)
	must.Succeed(t, err)
	model = slices.DeleteFunc(model, func(entry []byte) bool { return entry == nil })
	if !slices.EqualFunc(sorted(c.Entries), sorted(model), bytes.Equal) || c.Word(Clock) != 7 || c.Doubt != "" || string(c.Owner) != `"owner"` {
		t.Errorf("got %d entries, want %d; clock %d, doubt %q, owner %s", len(c.Entries), len(model), c.Word(Clock), c.Doubt, c.Owner)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 || info.Size() >= 64<<10 {
		t.Errorf("mode %v, size %d", info.Mode(), info.Size())
	}
}

// left returns a dead journal with one entry of three pages, and its bytes.
func left(t *testing.T) (path string, whole []byte) {
	w, path, _ := create(t, 4<<10)
	w.Append(&Entry{}, bytes.Repeat([]byte("x"), 3*payloadBytes))
	must.Succeed(t, w.Close(true))
	must.Succeed(t, Shrink(path))
	whole, err := os.ReadFile(path)
	must.Succeed(t, err)
	return path, whole
}

func TestOnlyTheOriginalOnTheSameBootIsBeyondDoubt(t *testing.T) {
	requireDoubt := func(path, want string) {
		t.Helper()
		if c, err := Read(path); err != nil || !strings.Contains(c.Doubt, want) || len(c.Entries) != 1 {
			t.Errorf("want one entry and the doubt %q; got %+v, %v", want, c, err)
		}
	}
	path, whole := left(t)
	must.Succeed(t, os.WriteFile(path+".copy", whole, 0o600))
	requireDoubt(path+".copy", "a copy")

	text := whole[labelAt:][:uint32(binary.NativeEndian.Uint64(whole[labelSealAt:]))]
	text[bytes.Index(text, []byte(bootID()))] = 'z'
	binary.NativeEndian.PutUint64(whole[labelSealAt:], sealOf(text))
	must.Succeed(t, os.WriteFile(path, whole, 0o600))
	requireDoubt(path, "before this one last started")

	w, path, reports := create(t, 2*pageBytes)
	w.Append(&Entry{}, []byte("fits"))
	w.Append(&Entry{}, make([]byte, 2*pageBytes))
	must.Succeed(t, w.Close(true))
	requireDoubt(path, "ran full")
	assert.ErrorContains(t, <-reports, "is full")
}

func TestDamageIsAnErrorOrChangesNothing(t *testing.T) {
	path, whole := left(t)
	want, err := Read(path)
	must.Succeed(t, err)
	for at := range whole {
		must.Succeed(t, os.WriteFile(path, whole[:at], 0o600))
		_, err := Read(path)
		require.Error(t, err, "read a journal that was cut at byte %d of %d", at, len(whole))
		flipped := slices.Clone(whole)
		flipped[at] ^= 0x10
		must.Succeed(t, os.WriteFile(path, flipped, 0o600))
		if got, err := Read(path); err == nil && !slices.EqualFunc(got.Entries, want.Entries, bytes.Equal) {
			t.Fatalf("a flipped bit in byte %d changed the entries", at)
		}
	}
	for text, want := range map[string]string{
		"{}": "not a commitaudit journal", string(whole[:100]): "cut short", magic[:15] + "2" + string(whole[16:]): "another version",
	} {
		must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := Read(path)
		assert.ErrorContains(t, err, want)
	}
}

// A page that the file no longer backs raises the same SIGBUS as one for which a disk has no room.
func TestAFaultInTheMappingEndsTheJournalAndNotTheProcess(t *testing.T) {
	w, path, reports := create(t, 1<<20)
	var e Entry
	w.Append(&e, []byte("before"))
	must.Succeed(t, os.Truncate(path, 0))
	w.Append(&e, make([]byte, 100<<10))
	w.Set(Count, 1)
	w.Free(&e)
	assert.ErrorContains(t, <-reports, "goes on without it")
	_, err := os.Stat(path)
	assert.ErrorIs(t, err, os.ErrNotExist, "the file could pass for whole")
	must.Succeed(t, w.Close(false))
}
