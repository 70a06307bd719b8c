"""Short illustrated lessons and an explorer. `build.build_lessons` writes them; `data` has their simulated data."""

EXPLORER, WITH_IMAGES = "explorer", "irreducible-error"
# A page's module is its name with _ for -. Listing the pages imports no numerical library.
PAGES = {
    "two-uncertainties": "Two kinds of uncertainty, and what each tells you to do",
    "posterior-vs-ensemble": "Posterior, bootstrap and Laplace: when they agree, and when they part",
    "ensemble-size": "How many members an ensemble needs",
    "far-from-data": "A confident classifier, far from its data",
    "networks": "Networks: one valley or many",
    "arrhenius": "When linearising fails",
    WITH_IMAGES: "The floor that no model gets under",
    EXPLORER: "Explorer: an ensemble beside the posterior",
}
FEWEST_ROWS, MOST_ROWS = 40, 2000
