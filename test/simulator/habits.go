package simulator

// habits are how a consumer is written.
type habits struct {
	loop loop
	// pollSize is the most records in a poll, unitSize the most in an attempt.
	pollSize, unitSize int
	async              bool
	// skipsHoles commits past the markers that follow a record.
	skipsHoles   bool
	flakyHandler bool
	flakyCommits bool
	// forgetful gives a partition up without a last commit.
	forgetful bool
	// packs reports many attempts in one span.
	packs bool

	swallowsFailures bool
	offByOne         bool
	resendsStale     bool
	// revokesAtPosition commits all that it has read when it gives a partition up.
	revokesAtPosition bool
	// withdraws takes a commit back when it finds that it cannot do the work.
	withdraws bool
}

// loop is a consumer's main loop. A round polls once and deals with the result.
type loop struct {
	name  string
	round func(*tenure)
}

var (
	sequentialLoops = []loop{
		{"commit per record", (*tenure).commitPerRecord},
		{"commit per batch", (*tenure).commitPerBatch},
		{"periodic commit", (*tenure).commitPeriodically},
	}
	otherSoundLoops = []loop{
		{"pool with a low watermark", (*tenure).poolWithWatermark},
		{"transactions", (*tenure).transact},
	}
	commitFirstLoop  = loop{"commit first", (*tenure).commitFirst}
	commitInReadLoop = loop{"read call that commits", (*tenure).commitInRead}
	earlyLoops       = []loop{
		commitFirstLoop,
		commitInReadLoop,
		{"pool where the highest offset wins", (*tenure).poolWithHighest},
		{"pool with auto-commit", (*tenure).poolWithAutoCommit},
	}
)

func (w *world) drawHabits() habits {
	if w.layout != nil {
		h := w.layout.habits
		h.packs = w.chance(50)
		return h
	}
	h := habits{
		loop:         pick(w.dice, sequentialLoops...),
		pollSize:     w.between(2, 12),
		unitSize:     pick(w.dice, 1, 1, 1, 3, 12),
		async:        w.chance(30),
		skipsHoles:   w.chance(50),
		flakyHandler: w.chance(50),
		flakyCommits: w.chance(30),
		forgetful:    w.mishaps && w.chance(45),
	}
	if w.chance(35) {
		h.loop = pick(w.dice, otherSoundLoops...)
	}
	if w.bugs {
		w.addBug(&h)
		if w.chance(25) {
			w.addBug(&h)
		}
	}
	return h
}

func (w *world) addBug(h *habits) {
	switch w.IntN(12) {
	case 0, 1:
		h.swallowsFailures = true
	case 2:
		h.loop, h.offByOne = pick(w.dice, sequentialLoops...), true
	case 3:
		h.resendsStale = true
	case 4:
		h.revokesAtPosition = true
	case 5:
		h.loop, h.withdraws = commitFirstLoop, true
	default:
		h.loop = pick(w.dice, earlyLoops...)
	}
}
