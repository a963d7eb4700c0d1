package job

import (
	"fmt"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

const (
	ctestGroup = "CTEST_RESOURCE_GROUP_"
	ctestCount = ctestGroup + "COUNT"
)

// UnderCTest reports whether CTest started the process.
func UnderCTest(env snapshot.Env) bool {
	return env.First("CTEST_INTERACTIVE_DEBUG_MODE", "DASHBOARD_TEST_FROM_CTEST", ctestCount) != ""
}

// A Group is the GPUs in one of a test's resource groups.
type Group struct {
	Variable string
	IDs      []int // positions in the visible list; one GPU may come twice
	slots    []string
}

// CTestGroups returns the test's resource groups that hold GPUs.
func CTestGroups(env snapshot.Env) ([]Group, error) {
	if env[ctestCount] == "" {
		return nil, nil
	}
	count, err := bind.RankCeiling.Count(env[ctestCount])
	if err != nil {
		return nil, fmt.Errorf("%s: %w; correct it or unset it", ctestCount, err)
	}
	var groups []Group
	for i := range count {
		name := ctestGroup + strconv.Itoa(i)
		if !env.Has(name) && !env.Has(name+"_GPUS") {
			return nil, fmt.Errorf("%s is %d, but %s is not set; correct it or unset it", ctestCount, count, name)
		}
		for kind := range strings.SplitSeq(env[name]+",gpus", ",") {
			variable := name + "_" + strings.ToUpper(kind)
			if env.Has(variable) && (strings.Contains(kind, "gpu") || kind == env["CTEST_KOKKOS_DEVICE_TYPE"]) {
				group, err := parseGroup(variable, env[variable])
				if err != nil {
					return nil, err
				}
				groups = append(groups, group)
				break
			}
		}
	}
	return groups, nil
}

// parseGroup reads "id:0,slots:2;id:1,slots:2".
func parseGroup(variable, value string) (Group, error) {
	group := Group{Variable: variable}
	for entry := range strings.SplitSeq(value, ";") {
		first, slots, _ := strings.Cut(entry, ",")
		text, found := strings.CutPrefix(first, "id:")
		id, err := bind.GPUCeiling.ID(text)
		if !found || err != nil {
			return group, fmt.Errorf("%s: %.40q does not name a GPU by its position; make the resource spec with 'rankbind ctest-spec'", variable, entry)
		}
		group.IDs, group.slots = append(group.IDs, id), append(group.slots, slots)
	}
	return group, nil
}

// Renumbered returns the group's variable with each id replaced.
func (g Group) Renumbered(id func(old int) int) string {
	entries := make([]string, len(g.IDs))
	for i, old := range g.IDs {
		entries[i] = "id:" + strconv.Itoa(id(old)) + "," + g.slots[i]
	}
	return strings.Join(entries, ";")
}
