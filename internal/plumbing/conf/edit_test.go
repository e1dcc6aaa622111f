package conf

import "testing"

func TestSoftRoCEIsAddedWhereItIsSet(t *testing.T) {
	const main, dropIn = "/c.toml", "/c.d/_soft-roce.toml"
	for _, c := range []struct{ path, text, wantPath, want string }{
		{main, "", dropIn, "soft_roce = \"eth2\"\n"},
		{dropIn, "soft_roce = \"eth1\"\n", dropIn, "soft_roce = [\"eth1\", \"eth2\"]\n"},
		{main, "# mine\nsoft_roce = ['a', 'b'] # two\n", main, "# mine\nsoft_roce = [\"a\", \"b\", \"eth2\"] # two\n"},
		{main, "soft_roce = []\n", main, "soft_roce = \"eth2\"\n"},
		{main, "soft_roce = ['eth1', 'eth2']\n", main, ""},
	} {
		tree := Tree{main, []File{{c.path, []byte(c.text)}}}
		doc, err := tree.Parse("target")
		if err != nil {
			t.Fatal(err)
		}
		file, needed := tree.SoftRoCEFile(doc.Top, "eth2")
		if needed != (c.want != "") || needed && (file.Path != c.wantPath || string(file.Text) != c.want) {
			t.Errorf("%q gives %s with %q, needed: %t", c.text, file.Path, file.Text, needed)
		}
	}
}
