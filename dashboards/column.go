package dashboards

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

// column changes how one column of a table, or one series, is shown.
type column struct {
	name       string
	properties []dashboard.DynamicConfigValue
}

func named(name string) column { return column{name: name} }

func (c column) with(id string, value any) column {
	c.properties = append(c.properties, dashboard.DynamicConfigValue{Id: id, Value: value})
	return c
}

func (c column) width(pixels int) column { return c.with("custom.width", pixels) }

// hidden columns only feed links. Grafana has renamed the option, so both names are set.
func (c column) hidden() column {
	return c.with("custom.hidden", true).with("custom.hideFrom.viz", true)
}

// wrapped is set in two ways for the same reason.
func (c column) wrapped() column {
	return c.with("custom.cellOptions", map[string]any{"type": "auto", "wrapText": true}).with("custom.wrapText", true)
}

func (c column) colored(color string) column {
	return c.with("color", map[string]any{"mode": "fixed", "fixedColor": color})
}

func (c column) ago() column { return c.with("unit", "dateTimeFromNow").with("noValue", "never") }

// verdict colours a word by what it says.
func (c column) verdict() column {
	return c.width(120).with("custom.cellOptions", map[string]any{"type": "color-text"}).with("mappings", wordColors()).colored("text")
}

// countdown shows seconds that are left.
func (c column) countdown() column {
	return c.with("unit", "dtdurations").with("noValue", "unknown").with("mappings", clockWords())
}

func (c column) link(title, url string) column {
	return c.with("links", []map[string]any{{"title": title, "url": url}})
}

// wordColors gives green only to what is known to be well.
func wordColors() []dashboard.ValueMapping {
	words := map[string]dashboard.ValueMappingResult{}
	for color, all := range map[string][]string{
		"red":    {"critical", "stopped", "never ran", "behind", "failed"},
		"orange": {"warning", "impaired", "rolled_back"},
		"purple": {"unknown", "silent", "unaudited", "no spans", "unwatched"},
		"yellow": {"partial"},
		"blue":   {"info", "acknowledged"},
		"green":  {"clean", "audited", "ok"},
	} {
		for _, word := range all {
			words[word] = dashboard.ValueMappingResult{Color: &color}
		}
	}
	return valueMap(words)
}

func clockWords() []dashboard.ValueMapping {
	return valueMap(map[string]dashboard.ValueMappingResult{"0": {Text: new("ran out")}, "-1": {Text: new("not running")}})
}

func valueMap(values map[string]dashboard.ValueMappingResult) []dashboard.ValueMapping {
	return []dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: values}}}
}

// fromRow passes the clicked row's columns on as the variables of the same names.
func fromRow(names ...string) (query string) {
	for _, name := range names {
		query += "var-" + name + "=${__data.fields." + name + ":percentencode}&"
	}
	return query
}

const keepTime = "${__url_time_range}"

func (c column) toGroup(names ...string) column {
	return c.link("Open the group", "/d/"+groupUID+"?"+fromRow(append([]string{"cluster", "group"}, names...)...)+keepTime)
}

func (c column) toIncident(timeRange string) column {
	return c.link("Open these records", "/d/"+incidentUID+"?"+fromRow("cluster", "group", "topic", "partition", "first", "last")+timeRange)
}
