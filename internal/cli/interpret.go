package cli

import (
	"cmp"
	"fmt"
	"slices"

	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// A given is one option's value, and the flag or variable that it came from.
type given struct {
	option        *option
	value, source string
}

func (g given) String() string { return g.option.name + "=" + g.value }

func (g given) isFlag() bool { return g.source[0] == '-' }

func (o *option) isIn(g given) bool { return g.option == o }

// withVariables returns the flags, then the variables of the options that no flag set.
func (line *commandLine) withVariables(env snapshot.Env) []given {
	values := line.flags
	for _, o := range line.command.options() {
		if name := o.variable(); env[name] != "" && !slices.ContainsFunc(line.flags, o.isIn) {
			values = append(values, given{o, env[name], name})
		}
	}
	return values
}

// interpret turns values into settings. Where a flag conflicts with a variable,
// which may be a site's default, the flag wins.
func interpret(values []given) (*settings, error) {
	s := &settings{Options: limits.Defaults()}
	var failure error
	for _, v := range values {
		if err := v.option.apply(s, v.value); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("%s: %w", v.source, err))
		}
	}
	if failure != nil {
		return s, failure
	}
	for _, c := range conflicts {
		a := slices.IndexFunc(values, func(v given) bool { return v.option.name == c.a })
		b := slices.IndexFunc(values, func(v given) bool { return v.option.name == c.b })
		if a < 0 || b < 0 || c.when != nil && !c.when(s) {
			continue
		}
		if values[a].isFlag() == values[b].isFlag() {
			return s, fmt.Errorf("%s and %s conflict, because %s; drop one", values[a].source, values[b].source, c.why)
		}
		variable := max(a, b)
		return interpret(slices.Delete(values, variable, variable+1))
	}
	return s, nil
}
