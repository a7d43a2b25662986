package publish

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commitaudit/commitaudit/schema"
)

// Who names the draft's holders, and WhoElse the other instances.
func (d *Draft) Who() string     { return names(d.Holders) }
func (d *Draft) WhoElse() string { return names(d.Others) }

// Whose is " of " and the holders, if the draft has any.
func (d *Draft) Whose() string {
	if len(d.Holders) == 0 {
		return ""
	}
	return " of " + d.Who()
}

// Cite gives the draft's example in brackets. The format takes its offset and the other record.
func (d *Draft) Cite(format string) string {
	if d.example == nil || !d.Ranges.Contains(d.example.Offset) {
		return ""
	}
	other := fmt.Sprint(d.example.Other.Offset)
	if at := d.example.Other.Stream; at != d.Stream {
		other = fmt.Sprintf("%s of %s/%d", other, at.Topic, at.Partition)
	}
	return " (" + fmt.Sprintf(format, d.example.Offset, other) + ")"
}

// Number picks the word that agrees with how many records the draft holds.
func (d *Draft) Number(one, several string) string {
	if d.Ranges.Len() == 1 {
		return one
	}
	return several
}

// names lists the first instances with their hosts, and counts the others.
func names(instances []schema.Instance) string {
	var all []string
	for i, one := range instances {
		name := one.Name
		// Two instances on one host name it once.
		shared := i == 0 && len(instances) == 2 && one.Host == instances[1].Host && name != instances[1].Name
		if one.Host != "" && !shared && !strings.Contains(name, one.Host) {
			name += " on " + one.Host
		}
		all = append(all, name)
	}
	all = slices.Compact(all)
	if len(all) > 2 {
		return fmt.Sprintf("%s and %d other instances", all[0], len(all)-1)
	}
	return strings.Join(all, " and ")
}
