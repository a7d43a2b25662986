package store

import "sync"

// maxHandover bounds the bytes of rows that wait for the inbox. It reads any others back from ClickHouse.
const maxHandover = 24 << 20

// handover passes the rows of this process's inserts to its open inbox. Only a receipt in ClickHouse makes them count.
type handover struct {
	mu sync.Mutex
	// batches is nil while no inbox is open.
	batches       map[uint64][]*row
	bytes, weight int
	filled        chan struct{}
}

func (h *handover) open() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.batches, h.bytes, h.weight, h.filled = map[uint64][]*row{}, 0, 0, make(chan struct{}, 1)
}

func (h *handover) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.batches = nil
}

func (h *handover) offer(batch uint64, rows []*row) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.batches == nil || h.bytes > maxHandover {
		return
	}
	// This batch has no receipt yet, so only those before it count.
	if h.weight >= readEvents {
		select {
		case h.filled <- struct{}{}:
		default:
		}
	}
	h.batches[batch] = rows
	h.count(rows, 1)
}

func (h *handover) take(batch uint64) (rows []*row, kept bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	rows, kept = h.batches[batch]
	delete(h.batches, batch)
	h.count(rows, -1)
	return rows, kept
}

func (h *handover) count(rows []*row, sign int) {
	for _, r := range rows {
		h.bytes, h.weight = h.bytes+sign*r.bytes(), h.weight+sign*int(r.weight())
	}
}
