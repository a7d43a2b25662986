// Package grafanasql does to a panel's SQL what Grafana and its ClickHouse data source
// do before they run it, so that tests and benchmarks need neither.
package grafanasql

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// View is the state of a dashboard.
type View struct {
	From, To time.Time
	// Interval is the time that one point of a chart stands for.
	Interval  time.Duration
	Variables map[string]string
}

// reference matches a macro with any argument, a variable in braces, or any other dollar sign.
var reference = regexp.MustCompile(`\$(?:__(\w+)(?:\((\w+)\))?|\{(\w+):percentencode\})?`)

// Expand replaces variables and macros. It knows only the forms that the dashboards
// may use, and fails on any other, such as a variable that is not percent-encoded.
func (v View) Expand(sql string) (string, error) {
	var unknown []error
	expanded := reference.ReplaceAllStringFunc(sql, func(text string) string {
		parts := reference.FindStringSubmatch(text)
		if value, set := v.Variables[parts[3]]; set {
			return PercentEncode(value)
		}
		macro, known := v.macro(parts[1], parts[2])
		if !known {
			unknown = append(unknown, fmt.Errorf("cannot expand %s", text))
		}
		return macro
	})
	return expanded, errors.Join(unknown...)
}

func (v View) macro(name, column string) (sql string, known bool) {
	from, to := fmt.Sprintf("toDateTime(%d)", v.From.Unix()), fmt.Sprintf("toDateTime(%d)", v.To.Unix())
	seconds := max(int64(v.Interval/time.Second), 1)
	macros := map[string]string{"fromTime": from, "toTime": to, "interval_s": fmt.Sprint(seconds)}
	if column != "" {
		macros = map[string]string{
			"timeFilter": fmt.Sprintf("%[1]s >= %s AND %[1]s <= %[3]s", column, from, to),
			"timeFilter_ms": fmt.Sprintf("%[1]s >= fromUnixTimestamp64Milli(%d) AND %[1]s <= fromUnixTimestamp64Milli(%[3]d)",
				column, v.From.UnixMilli(), v.To.UnixMilli()),
			"timeInterval": fmt.Sprintf("toStartOfInterval(toDateTime(%s), INTERVAL %d second)", column, seconds),
		}
	}
	sql, known = macros[name]
	return sql, known
}

// PercentEncode is Grafana's format percentencode: it leaves only the unreserved characters of a URL.
func PercentEncode(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}
