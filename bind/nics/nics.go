// Package nics knows the variables that limit a communication library to some
// network adapters. NCCL's is not among them: it must be the same on all of a
// node's ranks, and NCCL finds the nearest adapters itself.
package nics

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

const (
	ucxDevices = "UCX_NET_DEVICES"
	// ParaStation derives UCX's list from the mask that it sets, and marks it with an equal one.
	ucxDerived = "AUTO_UCX_NET_DEVICES"
)

// A variable is one library's list.
type variable struct {
	name    string
	fabrics []bind.Fabric
	ports   bool // an entry is "name:port"
}

var variables = [...]variable{
	{ucxDevices, []bind.Fabric{bind.InfiniBand, bind.RoCE}, true},
	{"FI_CXI_DEVICE_NAME", []bind.Fabric{bind.Slingshot}, false},
	{"FI_EFA_IFACE", []bind.Fabric{bind.EFA}, false},
}

// Derived reports a list that the launcher made to suit the mask that rankbind replaces.
func Derived(env snapshot.Env) bool {
	return env[ucxDerived] != "" && env[ucxDerived] == env[ucxDevices]
}

// entries returns what the user's list names, and whether it names those to leave out.
func (v variable) entries(env snapshot.Env) (entries []string, negated bool) {
	value, negated := strings.CutPrefix(strings.TrimSpace(env[v.name]), "^")
	if value == "all" || v.name == ucxDevices && Derived(env) {
		return nil, false
	}
	return Split(value), negated
}

// Split cuts a list of names at commas and spaces.
func Split(list string) []string {
	return strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' })
}

// named returns the adapters, cut down to the ports, that entries name, and the entries that name none.
func named(adapters []bind.Adapter, entries []string) (found []bind.Adapter, unknown []string) {
	used := make([]bool, len(entries))
	for _, a := range adapters {
		var ports bind.Set
		listed := false
		for i, entry := range entries {
			name, port, hasPort := strings.Cut(entry, ":")
			if !matches(name, a.Name) {
				continue
			}
			listed, used[i] = true, true
			ports = ports.Union(slices.DeleteFunc(slices.Clone(a.Ports), func(n int) bool { return hasPort && !matches(port, strconv.Itoa(n)) }))
		}
		if a.Ports = ports; listed {
			found = append(found, a)
		}
	}
	for i, entry := range entries {
		if !used[i] {
			unknown = append(unknown, entry)
		}
	}
	return found, unknown
}

// matches allows for a range in a name, as in UCX's "mlx5_[3-6]".
func matches(pattern, name string) bool {
	before, rest, ranged := strings.Cut(pattern, "[")
	span, after, _ := strings.Cut(rest, "]")
	number, starts := strings.CutPrefix(name, before)
	number, ends := strings.CutSuffix(number, after)
	if !ranged || !starts || !ends {
		return pattern == name
	}
	numbers, _ := bind.RankCeiling.Set(span)
	n, err := bind.RankCeiling.ID(number)
	return err == nil && numbers.Has(n)
}

// foreign reports an entry of UCX's list that is no RDMA adapter's, such as eth0 for TCP.
func (v variable) foreign(entry string) bool {
	return v.ports && !strings.Contains(entry, ":") && !strings.HasPrefix(entry, "mlx")
}

// Told returns the adapters that the inherited lists leave a process, and whether there is such a list.
// The error names an entry that the node does not have.
func Told(node *bind.Node, env snapshot.Env) (told []bind.Adapter, listed bool, err error) {
	for _, v := range variables {
		served := slices.DeleteFunc(slices.Clone(node.Adapters), func(a bind.Adapter) bool { return !slices.Contains(v.fabrics, a.Fabric) })
		entries, negated := v.entries(env)
		if len(entries) == 0 || len(served) == 0 {
			continue
		}
		found, unknown := named(node.Adapters, entries)
		if negated {
			found = slices.DeleteFunc(served, func(a bind.Adapter) bool {
				return slices.ContainsFunc(found, func(b bind.Adapter) bool { return a.Name == b.Name })
			})
		} else if unknown = slices.DeleteFunc(unknown, v.foreign); len(unknown) > 0 {
			err = unknownName(v.name, unknown[0], node)
		}
		told, listed = append(told, found...), true
	}
	return told, listed, err
}

func unknownName(source, name string, node *bind.Node) error {
	has := "it has none"
	if len(node.Adapters) > 0 {
		has = fmt.Sprintf("it has %.200s", bind.AdapterNames(node.Adapters))
	}
	return fmt.Errorf("%s: the node has no adapter %.40q; %s", source, name, has)
}

// Pool returns the adapters that a rank may be given: the fastest that work of
// those that --nics names, else of those that it inherited, else of all. With
// an error, they are those that the known names leave.
func Pool(node *bind.Node, env snapshot.Env, names []string) ([]bind.Adapter, error) {
	if len(names) > 0 {
		found, unknown := named(node.Adapters, names)
		if len(unknown) > 0 {
			return nil, unknownName("--nics", unknown[0], node)
		}
		return bind.Fastest(found), nil
	}
	told, listed, err := Told(node, env)
	if !listed {
		told = node.Adapters
	}
	return bind.Fastest(told), err
}

// Export tells UCX of a rank's own adapters, and libfabric of some. It never writes an empty list, which would leave no network.
func Export(own, libfabric []bind.Adapter, env snapshot.Env, changes snapshot.Changes) {
	for _, v := range variables {
		var list []string
		adapters := libfabric
		if v.name == ucxDevices {
			adapters = own
		}
		for _, a := range adapters {
			switch {
			case !slices.Contains(v.fabrics, a.Fabric):
			case !v.ports:
				list = append(list, a.Name)
			default:
				for _, port := range a.Ports {
					list = append(list, a.Name+":"+strconv.Itoa(port))
				}
			}
		}
		if len(list) == 0 {
			continue
		}
		if entries, negated := v.entries(env); !negated {
			list = append(list, slices.DeleteFunc(entries, func(entry string) bool { return !v.foreign(entry) })...)
		}
		if changes.Set(v.name, strings.Join(list, ",")); v.name == ucxDevices && Derived(env) {
			changes[ucxDerived] = changes[v.name]
		}
	}
}

// Inherited names the lists that are set.
func Inherited(env snapshot.Env) []string {
	var names []string
	for _, v := range variables {
		if env.Has(v.name) {
			names = append(names, v.name)
		}
	}
	return names
}
