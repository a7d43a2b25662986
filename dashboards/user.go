package dashboards

import (
	_ "embed"
	"fmt"
	"html"
	"strings"
)

//go:embed user.xml
var userFormat string

// userXML defines the read-only user, for ClickHouse's users.d folder.
func userXML(o Options) []byte {
	database := "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(o.Database) + "`"
	return fmt.Appendf(nil, userFormat, PasswordVariable, html.EscapeString(database))
}
