package otlp

import (
	"bytes"
	"fmt"
)

// linkFields are the attributes that a batch span's link may hold in place of the span.
var linkFields = [...]field{fieldOffset, fieldTopic, fieldPartition, fieldKey}

// link is one record of a batch span.
type link [len(linkFields)]struct {
	key   *key
	value value
}

// endLink keeps the link that a decoder has just read, if it names a record.
func (s *span) endLink() {
	if !s.link.has(fieldOffset) {
		return
	}
	if len(s.links) == maxSpanEvents {
		s.tooManyLinks = true
		return
	}
	var l link
	for i, f := range linkFields {
		if s.link.has(f) {
			l[i].key, l[i].value = s.link.keys[f], s.link.values[f]
		}
	}
	s.links = append(s.links, l)
}

// findOffset looks further for a stock span without an offset attribute. An offset in the message id becomes that attribute.
func (s *span) findOffset() offsetSource {
	if s.has(fieldOffset) || s.has(fieldPosition) || s.ownWords() {
		return inAttribute
	}
	if len(s.links) > 0 {
		return inLinks
	}
	id := s.word(fieldMessageID)
	// Topics may hold dots, so only the last one counts.
	dot := bytes.LastIndexByte(id, '.')
	if _, ok := parseDigits(id[dot+1:]); !ok {
		return inAttribute
	}
	s.present |= 1 << fieldOffset
	s.keys[fieldOffset], s.values[fieldOffset] = s.keys[fieldMessageID], value{kind: textValue, text: id[dot+1:]}
	if dot < 0 {
		return inMessageID
	}
	return inDottedID
}

// addLinkStatements adds a statement for each of the span's links, or rejects the whole span.
func (b *builder) addLinkStatements(whole statement) {
	s, first := &b.span, len(b.statements)
	if s.tooManyLinks {
		whole.problem = tooMany("links with an offset")
		b.statements = append(b.statements, whole)
		return
	}
	if len(s.links) > 1 {
		s.present &^= secretFields
	}
	present, keys, values := s.present, s.keys, s.values
	for n, l := range s.links {
		s.present = present
		for i, f := range linkFields {
			s.keys[f], s.values[f] = l[i].key, l[i].value
			if l[i].key == nil {
				s.keys[f], s.values[f] = keys[f], values[f]
			} else {
				s.present |= 1 << f
			}
		}
		st := whole
		st.laterLink = n > 0
		if err := b.readOffsets(&st); err != nil {
			whole.problem = fmt.Errorf("in a link, %w", err)
			b.statements = append(b.statements[:first], whole)
			return
		}
		b.statements = append(b.statements, st)
		// Each link can name a new stream.
		b.weigh()
		if b.stopped != nil {
			return
		}
	}
}
