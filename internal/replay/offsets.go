package replay

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

// Offsets is a set of offsets with its size.
type Offsets struct {
	Count uint64 `json:"count,string"`
	Set   List   `json:"offsets"`
}

func offsetsOf(set schema.Ranges) Offsets { return Offsets{set.Len(), List(set)} }

// Ranges is the set.
func (o Offsets) Ranges() schema.Ranges { return schema.Ranges(o.Set) }

// List is written as people write offsets: "106-110,115". As one string, a million runs stay quick to write and to validate.
type List schema.Ranges

// MarshalText lists every run.
func (l List) MarshalText() (text []byte, err error) {
	for i, r := range l {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, r.String()...)
	}
	return text, nil
}

// UnmarshalText takes the runs in any order.
func (l *List) UnmarshalText(text []byte) error {
	var runs []schema.Range
	for run := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' }) {
		from, to, several := strings.Cut(run, "-")
		if !several {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(to, 10, 63)
		if firstErr != nil || lastErr != nil || last < first {
			return fmt.Errorf("%.50q is not an offset, or a first and a last one such as 106-110", run)
		}
		runs = append(runs, schema.Range{Start: first, End: last + 1})
	}
	*l = List(schema.Normalize(runs))
	return nil
}
