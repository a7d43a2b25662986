package broker

// unnamedMember stands for members whose ids are unknown.
const unnamedMember = ""

// roster is who is in a group at the point that the commit feed has reached.
type roster struct {
	members map[string]bool
	// changed says that the commit feed has altered it since it was last compared with the coordinator's word.
	changed bool
}

func (r *roster) apply(e entry) {
	if r.members == nil || e.kind == classicMembers {
		r.members = map[string]bool{}
	}
	r.changed = true
	if e.removed {
		delete(r.members, e.member)
	} else {
		r.members[e.member] = true
	}
}

// seed takes the coordinator's word, since the commit feed never reads what came before it began.
func (r *roster) seed(m *membership) {
	r.members = nil
	if m.empty() {
		return
	}
	r.members = map[string]bool{}
	if m.kind == classicGroup || len(m.ids) == 0 {
		r.members[unnamedMember] = true
		return
	}
	for _, id := range m.ids {
		r.members[id] = true
	}
}

// mend seeds the roster again while the group is at rest, in case it could not be described at first.
func (r *roster) mend(m *membership) {
	if !r.changed && (m.empty() || m.stable() && (m.detailed || len(r.members) == 0)) {
		r.seed(m)
	}
	r.changed = false
}
