package journal

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Writer is the journal of a running process, which holds the file's lock. Its
// methods are safe from any goroutine, for different entries. A nil Writer does nothing.
type Writer struct {
	file          *os.File
	mapped, pages []byte
	report        func(error)
	off           atomic.Bool
	abandoning    sync.Once

	mu sync.Mutex
	// next links the pages of each entry, and the free ones. Pages count from 1.
	next       []uint32
	free, used uint32
	overflowed bool
}

// Entry is the place of some bytes in a journal. The zero Entry has none yet.
type Entry struct{ first, last, length, sum uint32 }

func (e Entry) Len() int { return int(e.length) }

// Create makes a journal with room for about size bytes, and labels it with the JSON
// of owner. report hears, on a goroutine of its own, when the journal stops being whole.
func Create(path string, size int, owner any, report func(error)) (_ *Writer, err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
			os.Remove(path)
		}
	}()
	if err := lockAsWriter(file); err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	header, err := newHeader(file, owner)
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(header); err != nil {
		return nil, err
	}
	// Even after a power loss the file then says whose it is.
	if err := file.Sync(); err != nil {
		return nil, err
	}
	pages := min(size/pageBytes, maxPages)
	// A full disk has to show now, as an error, and not later as a fault in the mapping.
	zeros := make([]byte, 64<<10)
	for rest := pages * pageBytes; rest > 0; rest -= len(zeros) {
		if _, err := file.Write(zeros[:min(rest, len(zeros))]); err != nil {
			return nil, err
		}
	}
	mapped, err := mapFile(file, len(header)+pages*pageBytes)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	return &Writer{file: file, mapped: mapped, pages: mapped[len(header):], next: make([]uint32, pages+1), report: report}, nil
}

func newHeader(file *os.File, owner any) (_ []byte, err error) {
	l := label{Boot: bootID(), Inode: inodeOf(file)}
	if l.Owner, err = json.Marshal(owner); err != nil {
		return nil, err
	}
	text, err := json.Marshal(l)
	header := make([]byte, pagesAt(len(text)))
	copy(header, magic)
	binary.NativeEndian.PutUint64(header[labelSealAt:], sealOf(text))
	binary.NativeEndian.PutUint64(header[usedAt:], seal(0, ^uint32(0)))
	copy(header[labelAt:], text)
	return header, err
}

// Append adds data to an entry, all of it or none. If there is no room the entry is freed, and the journal is no longer whole.
func (w *Writer) Append(e *Entry, data []byte) {
	if w == nil || w.off.Load() {
		return
	}
	defer w.survive(debug.SetPanicOnFault(true))
	sum := crc32.Update(e.sum, castagnoli, data)
	for len(data) > 0 {
		at := e.length % payloadBytes
		if at == 0 && !w.extend(e) {
			w.Free(e)
			return
		}
		n := copy(w.page(e.last)[payloadAt+at:], data)
		data, e.length = data[n:], e.length+uint32(n)
	}
	e.sum = sum
	store(w.page(e.first), seal(e.length, e.sum))
}

func (w *Writer) extend(e *Entry) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	page := w.free
	switch {
	case page != 0:
		w.free = w.next[page]
	case int(w.used) < len(w.next)-1:
		w.used++
		page = w.used
		store(w.mapped[usedAt:], seal(w.used, ^w.used))
	default:
		store(w.mapped[overflowed.at():], 1)
		if !w.overflowed {
			w.overflowed = true
			go w.report(fmt.Errorf("the journal %s is full, so this run's evidence will not be exact after a kill", w.file.Name()))
		}
		return false
	}
	if e.first == 0 {
		e.first = page
	} else {
		w.next[e.last] = page
		binary.NativeEndian.PutUint32(w.page(e.last)[nextAt:], page)
	}
	e.last = page
	return true
}

// Free removes an entry, if there is one.
func (w *Writer) Free(e *Entry) {
	if w == nil || e.first == 0 || w.off.Load() {
		return
	}
	defer w.survive(debug.SetPanicOnFault(true))
	store(w.page(e.first), 0)
	w.mu.Lock()
	w.next[e.last], w.free = w.free, e.first
	w.mu.Unlock()
	*e = Entry{}
}

// Set stores a word.
func (w *Writer) Set(word Word, value uint64) {
	if w == nil || w.off.Load() {
		return
	}
	defer w.survive(debug.SetPanicOnFault(true))
	store(w.mapped[word.at():], value)
}

// Close lets others read the journal, after removing it unless it is to be kept. No other call may be under way. Later ones do nothing.
func (w *Writer) Close(keep bool) (err error) {
	if w == nil {
		return nil
	}
	if abandoned := w.off.Swap(true); keep {
		err = w.file.Sync()
	} else if !abandoned {
		err = Remove(w.file.Name())
	}
	return errors.Join(err, unmap(w.mapped), w.file.Close())
}

// survive ends a call that has touched the mapping. That faults if the file was cut
// short, if the disk failed, or if a file system that copies on write is full.
func (w *Writer) survive(panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	cause := recover()
	if cause == nil {
		return
	}
	if _, fault := cause.(interface{ Addr() uintptr }); !fault {
		panic(cause)
	}
	w.abandoning.Do(func() {
		// The file goes before any write is left out, or it would pass for whole.
		err := Remove(w.file.Name())
		if err != nil {
			err = w.file.Truncate(0)
		}
		w.off.Store(true)
		go w.report(errors.Join(fmt.Errorf("the journal %s cannot be written, so this run goes on without it: its disk is full or failing, or it was cut short", w.file.Name()), err))
	})
}

func (w *Writer) page(n uint32) []byte { return w.pages[int(n-1)*pageBytes:][:pageBytes] }

func store(at []byte, value uint64) { atomic.StoreUint64((*uint64)(unsafe.Pointer(&at[0])), value) }

// Remove deletes a journal, unless another process already has.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
