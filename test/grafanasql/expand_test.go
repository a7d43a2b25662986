package grafanasql

import (
	"testing"
	"time"
)

var view = View{From: time.Unix(10, 0), To: time.Unix(20, 0), Interval: time.Minute, Variables: map[string]string{"g": `it's \ $x+`}}

func TestExpand(t *testing.T) {
	for sql, want := range map[string]string{
		"'${g:percentencode}'":          "'it%27s%20%5C%20%24x%2B'",
		"$__timeFilter(at)":             "at >= toDateTime(10) AND at <= toDateTime(20)",
		"$__timeFilter_ms(at)":          "at >= fromUnixTimestamp64Milli(10000) AND at <= fromUnixTimestamp64Milli(20000)",
		"$__timeInterval(at)":           "toStartOfInterval(toDateTime(at), INTERVAL 60 second)",
		"$__fromTime - $__interval_s/2": "toDateTime(10) - 60/2",
	} {
		if got, err := view.Expand(sql); got != want || err != nil {
			t.Errorf("%s: got %s, %v", sql, got, err)
		}
	}
}

func TestLeftoversFail(t *testing.T) {
	for _, sql := range []string{"$g", "${g}", "${g:sqlstring}", "${other:percentencode}", "$__timeFilter", "$__timefilter(at)", "$__interval"} {
		if got, err := view.Expand(sql); err == nil {
			t.Errorf("%s became %q", sql, got)
		}
	}
}
