"""The classes of the two action benchmarks, in label order."""

HUMANACT12 = (
    "warm_up", "walk", "run", "jump", "drink", "lift_dumbbell", "sit", "eat", "turn steering wheel",
    "phone", "boxing", "throw",
)  # fmt: skip
UESTC = (
    "punching-and-knee-lifting", "marking-time-and-knee-lifting", "jumping-jack", "squatting",
    "forward-lunging", "left-lunging", "left-stretching", "raising-hand-and-jumping", "left-kicking",
    "rotation-clapping", "front-raising", "pulling-chest-expanders", "punching", "wrist-circling",
    "single-dumbbell-raising", "shoulder-raising", "elbow-circling",
    "dumbbell-one-arm-shoulder-pressing", "arm-circling", "dumbbell-shrugging", "pinching-back",
    "head-anticlockwise-circling", "shoulder-abduction", "deltoid-muscle-stretching",
    "straight-forward-flexion", "spinal-stretching", "dumbbell-side-bend",
    "standing-opposite-elbow-to-knee-crunch", "standing-rotation", "overhead-stretching",
    "upper-back-stretching", "knee-to-chest", "knee-circling", "alternate-knee-lifting",
    "bent-over-twist", "rope-skipping", "standing-toe-touches", "standing-gastrocnemius-calf",
    "single-leg-lateral-hopping", "high-knees-running",
)  # fmt: skip
SAMPLE_FRAMES = 60
