"""The colours of the frequency groups, rarest first. They are Okabe and Ito's, which colour-blind eyes tell apart."""

GROUP_COLOURS = ("#d55e00", "#009e73", "#0072b2")
NO_GROUP = "#666666"
