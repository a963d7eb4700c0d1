package bind_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rankbind/bind"
)

// Each case is the text, and its result or a part of its error.
var (
	lists = map[string]string{
		"0-7,32-39": "0-7,32-39", " 3 , 1,2, ": "1-3", "0 1\t2\r\n": "0-2", "0 - 3": "0-3", "0–3": "0-3", "0-16:8": "0,8,16", "": "", "007": "7",
		"7-0": "7-0 is reversed", "0-": "not a number or a range", "-1": "not a number or a range", "1:2": "not a number or a range",
		"0-4:0": "stride", "x": `"x" is not a whole number`, "8192": "limit of 8192 CPUs", "0-4000000000": "limit of 8192 CPUs",
		strings.Repeat("0-8191,", 9): "limit of 8192 CPUs",
	}
	masks = map[string]string{
		"0xff": "0-7", "0xFF00000000FF": "0-7,40-47", "0xff,,0xff": "0-7,64-71", "00000001,00000000\n": "32", "0x0": "",
		"0xg": "not a hexadecimal", "0x123456789,0": "not a hexadecimal", "0x1" + strings.Repeat("0", 2048): "limit",
	}
	rankMaps = map[string]string{
		"0,1:8,9": "[0-1 8-9]", "LIST:1-2:3:": "[1-2 3]", " 0, 1 : 2 ": "[0-1 2]", "0:None": "[0 ]", "0::1": "rank 1 is empty", "0:3-1": "reversed",
	}
)

func expect[T any](t *testing.T, cases map[string]string, parse func(string) (T, error)) {
	t.Helper()
	for text, want := range cases {
		got, err := parse(text)
		if err == nil && fmt.Sprint(got) != want || err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
			t.Errorf("%.40q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestListsAreTakenAsTyped(t *testing.T) {
	expect(t, lists, bind.CPUCeiling.Set)
	expect(t, masks, bind.CPUCeiling.Mask)
	expect(t, rankMaps, bind.CPUCeiling.Map)
}

func FuzzLists(f *testing.F) {
	for _, cases := range []map[string]string{lists, masks, rankMaps} {
		for text := range cases {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		sets, _ := bind.CPUCeiling.Map(text)
		for _, parse := range []func(string) (bind.Set, error){bind.CPUCeiling.Set, bind.CPUCeiling.Mask} {
			if set, err := parse(text); err == nil {
				sets = append(sets, set)
			}
		}
		for _, set := range sets {
			fromList, _ := bind.CPUCeiling.Set(set.String())
			fromMask, _ := bind.CPUCeiling.Mask(set.Mask())
			if !slices.Equal(set, fromList) || !slices.Equal(set, fromMask) {
				t.Errorf("%v came back as %v and %v", set, fromList, fromMask)
			}
		}
	})
}
