package tell

import (
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// placementVariables pin OpenMP threads to CPUs by number, whatever the mask.
var placementVariables = [...]string{"OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}

// StrayPlacements names the variables that would put threads outside cpus.
func StrayPlacements(env snapshot.Env, cpus bind.Set) []string {
	return slices.DeleteFunc(slices.Clone(placementVariables[:]), func(name string) bool {
		value := strings.ToLower(strings.TrimSpace(env[name]))
		if name == "KMP_AFFINITY" && value != "" {
			if strings.Contains(value, "norespect") {
				return false
			}
			_, value, _ = strings.Cut(value, "proclist=")
			value, _, _ = strings.Cut(value, "]")
			value = strings.NewReplacer("[", "", "{", "", "}", "").Replace(value)
		}
		parse := bind.CPUCeiling.Set
		if name == "OMP_PLACES" {
			parse = parsePlaces
		}
		named, err := parse(value)
		return err == nil && named.Within(cpus)
	})
}

// parsePlaces returns the CPUs of an explicit OMP_PLACES, such as
// "{0:4}:2:4,{16,17}", and none for a name such as "cores(4)".
func parsePlaces(text string) (bind.Set, error) {
	if text == "" || 'a' <= text[0] && text[0] <= 'z' {
		return nil, nil
	}
	var cpus []int
	for text = strings.ReplaceAll(text, " ", ""); text != ""; {
		// A place is braces or one number; ":count:stride" may repeat it.
		end := strings.IndexAny(text+",", ":,")
		if strings.HasPrefix(strings.TrimPrefix(text, "!"), "{") {
			end = strings.IndexByte(text+"}", '}')
		}
		place := text[:end]
		var repeat string
		repeat, text, _ = strings.Cut(strings.TrimPrefix(text[end:], "}"), ",")
		for item := range strings.SplitSeq(strings.TrimPrefix(place, "{"), ",") {
			if place != "" && place[0] == '!' || strings.HasPrefix(item, "!") {
				continue
			}
			first, _, _ := strings.Cut(item, ":")
			cpu, err := bind.CPUCeiling.ID(first)
			if err != nil {
				return nil, err
			}
			run, err := interval([]int{cpu}, item[len(first):])
			if err == nil {
				run, err = interval(run, repeat)
			}
			if cpus = append(cpus, run...); err != nil || len(cpus) > 4*bind.CPUCeiling.Max {
				return nil, bind.CPUCeiling.Refuse("OMP_PLACES")
			}
		}
	}
	return bind.NewSet(cpus...), nil
}

// interval repeats cpus as ":count" or ":count:stride" says.
func interval(cpus []int, suffix string) ([]int, error) {
	if suffix == "" {
		return cpus, nil
	}
	countText, strideText, strided := strings.Cut(suffix[1:], ":")
	count, err := bind.CPUCeiling.Count(countText)
	stride := int64(1)
	if strided && err == nil {
		stride, err = strconv.ParseInt(strideText, 10, 16)
	}
	if err != nil || count*len(cpus) > bind.CPUCeiling.Max {
		return nil, bind.ErrCeiling
	}
	var all []int
	for i := range count {
		for _, cpu := range cpus {
			all = append(all, cpu+i*int(stride))
		}
	}
	return all, nil
}
