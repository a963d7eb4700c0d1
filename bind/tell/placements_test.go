package tell

import (
	"testing"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// Whether each placement stays within CPUs 0-7.
var places = map[string]bool{
	"cores(4)": true, "{0,1},{2,3}": true, "{0:4}:2:4": true, "{0:4}:3:4": false, "{0:2:8}": false, "{7}:8:-1": true, "{7}:9:-1": false,
	"0,1,7": true, "4:5": false, "{0:8,!3}, !{9}": true, "{0": true, "{x}": false, "{0:99999999}": false,
}

func TestPlacesThatLeaveTheMaskAreFound(t *testing.T) {
	for text, inside := range places {
		if stray := StrayPlacements(snapshot.Env{"OMP_PLACES": text}, bind.Sequence(8)); inside != (len(stray) == 0) {
			t.Errorf("%s: got %v", text, stray)
		}
	}
}

// FuzzPlacements checks that what fits a small mask fits a large one.
func FuzzPlacements(f *testing.F) {
	for text := range places {
		f.Add(text)
	}
	f.Add("granularity=fine,proclist=[0,{2,3},4-8:2],explicit")
	f.Fuzz(func(t *testing.T, text string) {
		env := snapshot.Env{"OMP_PLACES": text, "GOMP_CPU_AFFINITY": text, "KMP_AFFINITY": text}
		if large, small := StrayPlacements(env, bind.Sequence(64)), StrayPlacements(env, bind.Set{1}); len(large) > len(small) {
			t.Errorf("%v leave the large mask, but only %v the small one", large, small)
		}
	})
}
