package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

// configFile is the flag that names the YAML file.
type configFile string

// BeforeResolve makes the file a source of flag values. One file serves every command.
func (configFile) BeforeResolve(app *kong.Kong, ctx *kong.Context, path *kong.Path) error {
	name := string(ctx.FlagValue(path.Flag).(configFile))
	settings, err := readConfig(name, app.Model)
	if err != nil {
		return err
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if len(flag.Envs) > 0 && os.Getenv(flag.Envs[0]) != "" {
			return nil, nil
		}
		return settings[flag.Name], nil
	}))
	return nil
}

// readConfig returns each value as it would be typed after its flag.
func readConfig(name string, app *kong.Application) (map[string]any, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	var nodes map[string]yaml.Node
	if err := yaml.Unmarshal(text, &nodes); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	flags := map[string]bool{}
	for _, command := range app.Children {
		for _, flag := range command.Flags {
			flags[flag.Name] = true
		}
	}
	settings := map[string]any{}
	for key, node := range nodes {
		flag := strings.ReplaceAll(key, "_", "-")
		var list []string
		switch {
		case !flags[flag]:
			return nil, fmt.Errorf("%s:%d: unknown key %q: keys are flag names", name, node.Line, key)
		case node.Tag == "!!null":
		case node.Kind == yaml.ScalarNode:
			settings[flag] = node.Value
		case node.Decode(&list) == nil:
			settings[flag] = kong.JoinEscaped(list, ',')
		default:
			return nil, fmt.Errorf("%s:%d: %s takes a value or a list of values", name, node.Line, key)
		}
	}
	return settings, nil
}
