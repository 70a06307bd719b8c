"""The public names. __init__.py imports each from here on first use."""

from .analysis.advice import next_measurements as next_measurements
from .analysis.by_label import split_by_label as split_by_label
from .analysis.checking.ranking import rank_models as rank_models
from .analysis.checking.scores import score as score
from .analysis.checking.sensitivity import prior_predictive as prior_predictive
from .analysis.checking.sensitivity import prior_sensitivity as prior_sensitivity
from .analysis.comparison import compare as compare
from .analysis.comparison import compare_draws as compare_draws
from .analysis.estimands import Estimand as Estimand
from .analysis.grading.grades import Tolerance as Tolerance
from .analysis.grading.grades import grade as grade
from .analysis.grouping import icc as icc
from .analysis.split import predictive_draws as predictive_draws
from .analysis.split import split as split
from .errors import InputError as InputError
from .errors import NotApplicable as NotApplicable
from .families import register_family as register_family
from .families.base import Family as Family
from .families.base import Parameter as Parameter
from .fits.fit import Fit as Fit
from .fits.summary import summary as summary
from .fits.traits import Traits as Traits
from .formulas.terms import BasisTerm as BasisTerm
from .formulas.terms import register_term as register_term
from .io.draws.reading import read_draws as read_draws
from .io.saved import load as load
from .io.saved import save as save
from .io.tables.reading import read_table as read_table
from .kinetics.arrhenius import arrhenius as arrhenius
from .kinetics.factor import arrhenius_factor as arrhenius_factor
from .methods.registry import fit as fit
from .methods.registry import register_method as register_method
from .modelling.network.model import Network as Network
from .modelling.pymc.model import PymcModel as PymcModel
from .modelling.regression.model import Model as Model
from .propagation.engine import propagate as propagate
from .propagation.fits import parameter_of as parameter_of
from .propagation.fits import prediction_of as prediction_of
from .propagation.sources import stated as stated
from .reporting.report import report as report
from .simulation.run import simulate as simulate

__version__: str
