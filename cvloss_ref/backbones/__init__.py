"""Forecasting models, one short file each, and the settings that the paper's authors trained them with."""

from cvloss_ref.backbones.base import Backbone, Forecast, Plain, Shape
from cvloss_ref.backbones.cfpt import CFPT
from cvloss_ref.backbones.compact import Compact
from cvloss_ref.backbones.crossformer import Crossformer
from cvloss_ref.backbones.dlinear import DLinear
from cvloss_ref.backbones.itransformer import ITransformer
from cvloss_ref.backbones.linear import Linear
from cvloss_ref.backbones.patchtst import PatchTST
from cvloss_ref.backbones.pdf import PDF
from cvloss_ref.backbones.sample_head import SampleHead
from cvloss_ref.backbones.sampler import Sampler
from cvloss_ref.backbones.settings import Settings, settings_for
from cvloss_ref.backbones.timefilter import TimeFilter
from cvloss_ref.backbones.tqnet import TQNet

BACKBONES: dict[str, type[Backbone]] = {
    model.__name__.lower(): model
    for model in (
        DLinear,
        ITransformer,
        TQNet,
        PatchTST,
        TimeFilter,
        CFPT,
        PDF,
        Crossformer,
        Compact,
        Sampler,
        Linear,
    )
}

__all__ = ["BACKBONES", "Backbone", "Forecast", "Plain", "SampleHead", "Settings", "Shape", "settings_for"]
