package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"github.com/commitaudit/commitaudit/internal/config"
)

const variablePrefix = "COMMITAUDIT"

// configFile is the flag that names the YAML file.
type configFile string

// BeforeResolve makes the file a source of flag values. One file serves every command.
func (commandLine) BeforeResolve(app *kong.Kong, ctx *kong.Context) error {
	name := string(ctx.FlagValue(flagNamed(ctx, "config")).(configFile))
	if name == "" {
		ctx.Bind(&config.File{})
		return nil
	}
	settings, err := readConfig(name, app.Model)
	if err != nil {
		return err
	}
	sections, err := config.Load(name)
	if err != nil {
		return err
	}
	ctx.Bind(sections)
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if hasVariable(flag) {
			return nil, nil
		}
		return settings[flag.Name], nil
	}))
	return nil
}

// flagNamed is nil unless the chosen command has that flag.
func flagNamed(ctx *kong.Context, name string) *kong.Flag {
	for _, flag := range ctx.Flags() {
		if flag.Name == name {
			return flag
		}
	}
	return nil
}

func hasVariable(flag *kong.Flag) bool {
	return slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" })
}

// unsetEmptyVariables makes an empty variable count as none, where kong would take it as a value.
func unsetEmptyVariables() (err error) {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, variablePrefix+"_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return err
}

// readConfig returns each value as it would be typed after its flag, or a list of them.
func readConfig(name string, app *kong.Application) (map[string]any, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if document.ShortTag() == "!!null" || document.Content[0].ShortTag() == "!!null" {
		return nil, nil
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s:%d: want lines such as \"grace: 2m\"", name, root.Line)
	}
	flags := map[string]*kong.Flag{}
	for _, command := range app.Children {
		for _, flag := range command.Flags {
			flags[flag.Name] = flag
		}
	}
	settings := map[string]any{}
	for pair := range slices.Chunk(root.Content, 2) {
		key := pair[0].Value
		if slices.Contains(config.Sections, key) {
			continue
		}
		if flag := flags[strings.ReplaceAll(key, "_", "-")]; flag == nil {
			err = fmt.Errorf("unknown key %q: keys are flag names, and %s", key, strings.Join(config.Sections, ", "))
		} else if _, set := settings[flag.Name]; set {
			err = fmt.Errorf("%s is set twice", key)
		} else {
			settings[flag.Name], err = setting(*flag.Value, pair[1])
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, pair[0].Line, err)
		}
	}
	return settings, nil
}

// setting tries the value on a copy of its flag, so that a bad one shows while its line is known.
func setting(flag kong.Value, node *yaml.Node) (value any, err error) {
	var one string
	var list []string
	switch {
	case node.ShortTag() == "!!null":
		return nil, nil
	case node.Decode(&one) == nil:
		value = one
	case !flag.IsSlice():
		return nil, fmt.Errorf("%s takes one value", flag.Name)
	case node.Decode(&list) == nil:
		items := make([]any, len(list))
		for i, item := range list {
			items[i] = item
		}
		value = items
	default:
		return nil, fmt.Errorf("%s takes a value or a list of values", flag.Name)
	}
	return value, flag.Parse(kong.Scan().PushTyped(value, kong.FlagValueToken), reflect.New(flag.Target.Type()).Elem())
}
