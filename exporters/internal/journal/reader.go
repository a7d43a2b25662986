package journal

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

var (
	// ErrLive is for a journal whose writer is still running.
	ErrLive = errors.New("its consumer is still running")
	// ErrEmpty is for a journal whose writer is just starting, or died as it did.
	ErrEmpty = errors.New("it is empty")

	errCutShort = errors.New("it is cut short")
)

// Contents is what a writer left behind.
type Contents struct {
	Owner   json.RawMessage
	Entries [][]byte
	// Doubt says why the entries and words may not all be the writer's last. Each entry was the writer's at some time.
	Doubt string

	header []byte
}

func (c *Contents) Word(w Word) uint64 { return binary.NativeEndian.Uint64(c.header[w.at():]) }

// Begins reports whether a file with these first bytes is a journal, of any version.
func Begins(head []byte) bool { return strings.HasPrefix(string(head), magic[:len(magic)-1]) }

// Read reads the journal of a process that has ended. It changes nothing, and any number of processes may do so at once.
func Read(path string) (*Contents, error) {
	f, err := open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	pages := make([]byte, f.end-f.pagesAt)
	if _, err := f.ReadAt(pages, f.pagesAt); err != nil {
		return nil, err
	}
	c := &Contents{Owner: f.Owner, header: f.header}
	switch {
	case f.Boot == "" || f.Inode == "":
		c.Doubt = "its machine gave no boot id or no inode"
	case f.Boot != bootID():
		c.Doubt = "it was written on another machine, or before this one last started"
	case f.Inode != inodeOf(f.File):
		c.Doubt = "it is a copy, which may have been taken while its consumer ran"
	}
	// Entries share no page, which bounds the work that a damaged file can cause.
	taken := make([]bool, len(pages)/pageBytes+1)
	for first := uint32(1); int(first) < len(taken); first++ {
		if entry, ok := readEntry(pages, first, taken); len(entry) > 0 && ok {
			c.Entries = append(c.Entries, entry)
		} else if !ok && c.Doubt == "" {
			return nil, fmt.Errorf("it is damaged: the entry at byte %d fails its checksum", f.pagesAt+int64(first-1)*pageBytes)
		}
	}
	if c.Doubt == "" && c.Word(overflowed) != 0 {
		c.Doubt = "it ran full"
	}
	return c, nil
}

func readEntry(pages []byte, n uint32, taken []bool) (entry []byte, ok bool) {
	sealed := binary.NativeEndian.Uint64(pages[int(n-1)*pageBytes:])
	for rest := uint32(sealed); rest > 0; rest -= min(rest, payloadBytes) {
		if n == 0 || uint64(n) >= uint64(len(taken)) || taken[n] {
			return nil, false
		}
		page := pages[int(n-1)*pageBytes:][:pageBytes]
		entry = append(entry, page[payloadAt:][:min(rest, payloadBytes)]...)
		taken[n] = true
		n = binary.NativeEndian.Uint32(page[nextAt:])
	}
	return entry, sealOf(entry) == sealed
}

// Shrink gives back the room that the writer of a journal never used.
func Shrink(path string) error {
	f, err := open(path, os.O_RDWR)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Truncate(f.end)
}

// deadFile is a journal that no writer holds, with its header checked.
type deadFile struct {
	*os.File
	label
	header       []byte
	pagesAt, end int64
}

func open(path string, mode int) (_ *deadFile, err error) {
	f := &deadFile{header: make([]byte, labelAt)}
	if f.File, err = os.OpenFile(path, mode, 0); err != nil {
		return nil, err
	}
	if err = lockAsReader(f.File); err == nil {
		err = f.readHeader()
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *deadFile) readHeader() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	n, err := f.ReadAt(f.header, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case n == 0:
		return ErrEmpty
	case !Begins(f.header):
		return errors.New("it is not a commitaudit journal")
	case n < labelAt:
		return errCutShort
	case string(f.header[:len(magic)]) != magic:
		return errors.New("another version of commitaudit wrote it")
	}
	errHeader := errors.New("its header is damaged")
	sealed, used := binary.NativeEndian.Uint64(f.header[labelSealAt:]), binary.NativeEndian.Uint64(f.header[usedAt:])
	if used != seal(uint32(used), ^uint32(used)) || uint32(used) > maxPages || uint32(sealed) > 1<<24 {
		return errHeader
	}
	f.pagesAt = int64(pagesAt(int(uint32(sealed))))
	f.end = f.pagesAt + int64(uint32(used))*pageBytes
	if f.end > info.Size() {
		return errCutShort
	}
	text := make([]byte, uint32(sealed))
	if _, err := f.ReadAt(text, labelAt); err != nil {
		return err
	}
	if sealOf(text) != sealed || json.Unmarshal(text, &f.label) != nil {
		return errHeader
	}
	return nil
}
