"""One colour for each cluster id, wherever it is drawn."""

from core.arrays import NOISE

NOISE_COLOUR = "#b8b8b8"
# Six of Okabe and Ito's colours, then ones that lie far from all the others in CIELAB, in full
# colour and under Machado's models of protanopia, deuteranopia and tritanopia.
PALETTE = (
    "#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #182890 #680050 #a0e878 #483010 "
    "#9080f8 #a85838 #d8d850 #584080 #f8c8f0 #385800 #f07888 #b8a060 #784050 #00f8a8"
).split()


def colour_of(cluster: int) -> str:
    return NOISE_COLOUR if cluster == NOISE else PALETTE[cluster % len(PALETTE)]
