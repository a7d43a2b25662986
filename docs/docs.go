// Package docs gives the binary the published files that it needs, so that each exists once.
package docs

import _ "embed"

// ReplayPlanSchema is the JSON Schema of a replay plan.
//
//go:embed replay-plan.schema.json
var ReplayPlanSchema string
