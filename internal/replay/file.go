package replay

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/commitaudit/commitaudit/docs"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	maxFileBytes = 256 << 20
	// The error of a file that breaks the schema has this many lines, of this many characters.
	maxFaults, maxFaultLength = 10, 200
)

var planSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	const name = "urn:commitaudit:replay-plan"
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(docs.ReplayPlanSchema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	return compiler.Compile(name)
})

// Read takes a plan's JSON, which has to meet the published schema.
func Read(file io.Reader) (plan Plan, err error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return plan, err
	}
	if len(text) > maxFileBytes {
		return plan, fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return plan, fmt.Errorf("it is not the JSON that `replay-plan --format json` writes: %w", err)
	}
	published, err := planSchema()
	if err != nil {
		return plan, err
	}
	if broken, is := errors.AsType[*jsonschema.ValidationError](published.Validate(document)); is {
		lines := strings.Split(broken.Error(), "\n")[1:]
		for i, line := range lines {
			lines[i] = fmt.Sprintf("%.*s", maxFaultLength, line)
		}
		return plan, fmt.Errorf("it is not a replay plan of format version %d:\n%s", formatVersion, strings.Join(lines[:min(len(lines), maxFaults)], "\n"))
	}
	if err := json.Unmarshal(text, &plan); err != nil {
		return plan, err
	}
	return plan, plan.checkOffsets()
}

// checkOffsets refuses what a schema cannot: offsets that an edit has set at odds with each other.
func (p Plan) checkOffsets() error {
	for i, span := range p.Spans {
		if span.Range().Empty() || span.End > schema.MaxEnd {
			return fmt.Errorf("at '/ranges/%d': %d to %d is not a range of offsets", i, span.Start, span.End)
		}
		if len(span.Wanted()) == 0 {
			return fmt.Errorf("at '/ranges/%d/planned': no record is planned, so none can be verified", i)
		}
		if outside := span.Wanted().Subtract(schema.SetOf(span.Range())); len(outside) > 0 {
			return fmt.Errorf("at '/ranges/%d': the planned offsets %s lie outside the range", i, outside)
		}
		for k, part := range span.Planned {
			if listed := part.Ranges().Len(); listed != part.Count {
				return fmt.Errorf("at '/ranges/%d/planned/%d': the count is %d, and %d offsets are listed", i, k, part.Count, listed)
			}
		}
	}
	return nil
}
