"""One small network, in the dialect of each program that leanbn reads."""

import numpy as np

from leanbn import Network, Node, Table

WET = [[[0.99, 0.01], [0.8, 0.2], [0.7, 0.3]], [[0.9, 0.1], [0.4, 0.6], [0.0, 1.0]]]
GARDEN = Network(
    [
        Node("rain", ["yes", "no"], model=Table([0.2, 0.8])),
        Node("hose", ["high", "low", "off"], model=Table([0.1, 0.3, 0.6])),
        Node("wet", ["yes", "no"], ["rain", "hose"], model=Table(WET)),
    ]
)

BIF_VARIABLES = """network garden {
}
variable rain {
  type discrete [ 2 ] { yes, no };
}
variable hose {
  type discrete [ 3 ] { high, low, off };
}
variable wet {
  type discrete [ 2 ] { yes, no };
}
probability ( rain ) {
  table 0.2, 0.8;
}
probability ( hose ) {
  table 0.1, 0.3, 0.6;
}
"""
XMLBIF = """<?xml version="1.0"?>
<!DOCTYPE BIF [
  <!ELEMENT BIF ( NETWORK )*>
]>
<BIF VERSION="0.3"><NETWORK>
<VARIABLE TYPE="nature"><NAME> rain </NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME>
<PROPERTY>position = (10, 20)</PROPERTY></VARIABLE>
<VARIABLE><NAME>hose</NAME><OUTCOME>high</OUTCOME><OUTCOME>low</OUTCOME><OUTCOME>off</OUTCOME>
</VARIABLE>
<VARIABLE TYPE="nature"><NAME>wet</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>hose</FOR><TABLE>0.1 <!-- low --> 0.3 0.6</TABLE></DEFINITION>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>hose</GIVEN>
<TABLE>0.99 0.01 0.8 0.2 0.7 0.3 0.9 0.1 0.4 0.6 0 1</TABLE></DEFINITION>
</NETWORK></BIF>
"""
NET_NODES = """node rain { label = "Rain; 100% {sure} \\"now\\""; position = (10 20);
  states = (" yes " "no"); }
discrete node hose { states = ("high" "low" "off"); }
node wet { states = (yes no); }
potential (rain) { data = (20 80); experience = 7; }
potential (hose |) { data = (0.1 0.3 0.6); }
potential (wet | rain hose)
{
  data
   = (((0.99 0.01)(0.8 0.2)  % rain=yes; "quoted
       (0.7 0.3))            % (7)
      ((0.9 0.1) (0.4 0.6) (0 1)));
}
"""
DNE = """// ~->[DNET-1]->~
bnet garden {
comment = "A garden; \\
\tin {two} lines";
visual V1 { nodefont = font {shape= "Arial"; size= 9;}; NodeSet Node {BuiltIn = 1;}; };
node TITLE1 { kind = CONSTANT; discrete = FALSE; parents = (); title = "Garden"; };
node rain {
  kind = NATURE; discrete = TRUE; chance = CHANCE; states = (yes, no); parents = ();
  probs = (0.2, 0.8);
  evidence = yes; belief = (1, 0);
  visual V1 { center = (10, 20); link 1 { path = ((1, 2), (3, 4)); }; };
  };
node hose { states = (high, low, off); probs = (0.1, 0.3, 0.6); };
node wet {
  kind = NATURE; inputs = (, X); parents = (rain, hose); states = (yes, no);
  probs =
    // yes no     // rain hose
    (((0.99, 0.01), // yes high
      (0.8, 0.2), (0.7, 0.3)),
     ((0.9, 0.1), (0.4, 0.6),
      (0, 1)));   // no off ;
  equation = "p (wet | rain) = 1";
  };
};
"""
UAI_SCOPES = "BAYES\n3\n2 3 2\n3\n1 1\n1 0\n3 0 1 2\n\n3\n0.1 0.3 0.6\n2\n0.2 0.8\n12\n"

DIALECTS = {
    "bnlearn.bif": BIF_VARIABLES
    + """probability ( wet | rain, hose ) {
  (yes, high) 0.99, 0.01;
  (no, high) 0.9, 0.1;
  (yes, low) 0.8, 0.2;
  (no, low) 0.4, 0.6;
  (yes, off) 0.7, 0.3;
  (no, off) 0.0, 1.0;
}
""",
    "pgmpy.bif": BIF_VARIABLES
    + """probability ( wet | rain, hose ) {
    ( yes, high ) 0.99, 0.01;
    ( yes, low ) 0.8, 0.2;
    ( yes, off ) 0.7, 0.3;
    ( no, high ) 0.9, 0.1;
    ( no, low ) 0.4, 0.6;
    ( no, off ) 0.0, 1.0;

}
""",
    "typed.bif": """A note, with a " in it, on each variable.
probability(wet|Rain hose){ (no off) 0 1; /* any } order */ default .7 .3;
  property note = "a;b";
  (no,low) 4e-1 +.6; (yes, high) .99, .01; // (yes, off) 1, 0;
  (no high) 0.9 0.1; (yes low) 0.8 0.2; }
"""
    + BIF_VARIABLES.replace("network garden {", "network garden {\n  property no semicolon"),
    "javabayes.bif": """// Bayesian network
network "garden" { //3 variables
}
variable "rain" { type discrete[2] { "yes" "no" }; property "position = (10, 20)" ; }
variable "hose" { type discrete[3] { "high" "low" "off" }; }
variable "wet" { type discrete[2] { "yes" "no" }; }
probability ( "rain" ) { default 0.2 0.8 ; }
probability ( "hose" ) { table 0.1 0.3 0.6 ; }
probability ( "wet" "rain" "hose" ) {
  table 0.99 0.8 0.7 0.9 0.5 0 0.01 0.2 0.3 0.1 0.5 1 ; ("no" "low") 0.4 0.6; }
""",
    "weka.xml": XMLBIF,
    "weka.bif": XMLBIF,
    "aispace.xmlbif": XMLBIF.replace("<BIF ", '<BIF xmlns="urn:example:bif" '),
    "agrum.bifxml": XMLBIF.replace("<NETWORK>", "<NETWORK><!- half a comment->"),
    "javabayes.xml": XMLBIF.replace("?xml version", "?XML VERSION")
    .replace("OUTCOME", "VALUE")
    .replace("DEFINITION", "PROBABILITY")
    .replace("0.01 0.8 0.2 0.7 0.3 0.9 0.1 0.4 0.6 0 1", "0.8 0.7 0.9 0.4 0 .01 .2 .3 .1 .6 1"),
    "genie.xdsl": """<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="garden"><nodes>
<cpt id="rain"><state id="yes"/><state id="no"/><probabilities>0.2 0.8</probabilities></cpt>
<noisymax id="hose"><state id="high"/><state id="low"/><state id="off"/>
<parameters>0.1 0.3 0.6</parameters></noisymax>
<cpt id="wet"><state id="yes"/><state id="no"/><parents>rain hose</parents>
<probabilities>0.99 0.01 0.8 0.2 0.7 0.3 0.9 0.1 0.4 0.6 0 1</probabilities></cpt>
</nodes><extensions><genie name="Garden"><submodel id="sky">
<node id="rain"><name>Rain</name><position>0 10 20 30</position></node>
</submodel></genie></extensions></smile>
""",
    "hugin.net": "net { node_size = (80 40); }\n" + NET_NODES,
    "class.net": "class garden\n{\n  inputs = ();\n  outputs = ();\n" + NET_NODES + "} % garden\n",
    "netica.dne": DNE,
    "old.dne": DNE.replace("(0.2, 0.8)", "(0.2)")
    .replace("(0.1, 0.3, 0.6)", "(0.1, 0.3)")
    .replace("(0.99, 0.01)", "(0.99)")
    .replace("(0.8, 0.2), (0.7, 0.3)", "(0.8), (0.7)")
    .replace("(0.9, 0.1), (0.4, 0.6)", "(0.9), (0.4)")
    .replace("(0, 1)", "(0)"),
    "bnlearn.dsc": """belief network "garden"
node rain { name: "Rain"; type : discrete [ 2 ] = { "yes", "no" }; position = (10, 20); }
node hose { type is discrete[3] choice of ["high", "low", "off"]; }
node wet { type = discrete [ 2 ] = { "yes", "no" }; }
probability ( rain ) {
   0.2, 0.8;
}
probability ( hose ) { default: 0.1, 0.3, 0.6; }
probability ( wet | rain, hose ) {
  (0, 0) : 0.99, 0.01;
  (1, 0) : 0.9, 0.1;
  (0, 1) : 0.8, 0.2;
  (1, 1) : 0.4, 0.6;
  (0, 2) : 0.7, 0.3;
  (1, 2) : 0.0, 1.0;
}
""",
    "standard.uai": "c a comment\n"
    + UAI_SCOPES
    + "0.99 0.01 0.8 0.2 0.7\n0.3 0.9 0.1 0.4 0.6 0 1\n",
}

COMPACT_XDSL = """<smile version="1.0" id="gates"><nodes>
<cpt id="a"><state id="a0"/><state id="a1"/><state id="a2"/>
<probabilities>0.2 0.3 0.5</probabilities></cpt>
<cpt id="b"><state id="b0"/><state id="b1"/><probabilities>0.4 0.6</probabilities></cpt>
<noisymax id="pain"><state id="strong"/><state id="mild"/><state id="absent"/>
<parents>a b</parents><strengths>2 0 1 1 0</strengths>
<parameters>0.5 0.3 0.2 0.1 0.6 0.3 0 0 1 0.25 0.25 0.5 0 0 1 0.01 0.04 0.95</parameters></noisymax>
<deterministic id="rule"><state id="on"/><state id="off"/><parents>pain b</parents>
<resultingstates>on on on off off off</resultingstates></deterministic>
</nodes></smile>
"""

LEVELS = """bnet levels {
node dose { discrete = FALSE; levels = (0, 5, INFINITY); probs = (1, 0); };
node grade { discrete = TRUE; levels = (1, 2.5); parents = (dose); functable = (2.5, #0); };
node total { discrete = FALSE; levels = (0, 1, 2); parents = (dose); functable = (2, 0.5); };
};"""


def assert_same(found, expected, atol=0.0):
    """The same variables, states, parents and tables, whatever the models."""
    assert found.variables == expected.variables
    for name in expected:
        assert found.signature(name) == expected.signature(name)
        np.testing.assert_allclose(found.table(name), expected.table(name), rtol=0, atol=atol)
