from . import errors as errors, labels as labels
from .api.commands import (
    adapt as adapt,
    load_run as load_run,
    predict as predict,
    retrain as retrain,
    suggest as suggest,
    train as train,
    update as update,
)
from .api.measuring import angles as angles, measure as measure, write_measures_report as write_measures_report
from .api.models import (
    Model as Model,
    backbone as backbone,
    evaluate as evaluate,
    fit as fit,
    load as load,
    load_model as load_model,
    method as method,
    recording as recording,
    save as save,
)
from .catalog import load_plugin as load_plugin
from .io.video.estimation import estimate_poses as estimate_poses
from .io.video.overlay import export_video as export_video
from .learn.backbones import Backbone as Backbone
from .learn.methods.base import JointMethod as JointMethod, Method as Method
from .settings import Settings as Settings, setting as setting
