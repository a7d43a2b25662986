package checkpoint

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Store format 8 has state without a version. A stream's marks are one list there, in which Kind gives the other names their meaning.

type object map[string]jsontext.Value

var renamedTables = map[string]string{"parked": "forwarded", "reset": "falls", "overtaken": "deleted", "jumped": "jumps"}

var renamedInMarks = map[string]map[string]string{
	"undisposed": {"Other": "Rival", "OtherReleased": "RivalReleased", "Probable": "Unanswered"},
	"unseen":     {"CoveredAt": "ReadAt"},
	"inverted":   {"Other": "Rival", "Returned": "OneClock"},
	"early":      {"Probable": "Unanswered"},
	"rewound":    {"Probable": "Unanswered"},
	"late":       {"Since": "By"},
	"shared":     {"Since": "Step"},
	"parked":     {"Since": "Step", "Cause": "Outcome", "Copy": ""},
	"reset":      {"Probable": "Manual"},
	"overtaken":  {"Since": "SuspectedAt", "Probable": ""},
	"jumped":     {"Since": "SuspectedAt"},
}

func upgradeUnversioned(data []byte) (jsontext.Value, error) {
	var state object
	var old struct{ Marks []object }
	if err := cmp.Or(json.Unmarshal(data, &state), json.Unmarshal(data, &old)); err != nil {
		return nil, err
	}
	// Late follows from the marks.
	state.rename(map[string]string{"Doubtful": "WithinSkew", "Late": "", "Marks": ""})
	tables := map[string][]object{}
	for _, m := range old.Marks {
		var kind string
		var copies object
		err := json.Unmarshal(m["Kind"], &kind)
		if err == nil && m["Parking"] != nil {
			err = json.Unmarshal(m["Parking"], &copies)
			m["Copies"], m["Place"] = copies["Offsets"], fmt.Appendf(nil, `{"topic":%s,"partition":%s}`, copies["topic"], copies["partition"])
		}
		if err != nil {
			return nil, err
		}
		m.rename(map[string]string{"Kind": "", "Parking": "", "from": "From", "until": "Until"})
		m.rename(renamedInMarks[kind])
		table := cmp.Or(renamedTables[kind], kind)
		tables[table] = append(tables[table], m)
	}
	if len(tables) > 0 {
		marks, err := json.Marshal(tables)
		if err != nil {
			return nil, err
		}
		state["Marks"] = marks
	}
	return json.Marshal(state)
}

// rename drops the members whose new name is empty.
func (o object) rename(names map[string]string) {
	for old, name := range names {
		if value, found := o[old]; found && name != "" {
			o[name] = value
		}
		delete(o, old)
	}
}
