"""Generates Rigify's human and exports it, whole and with only its deform bones: FULL DEFORM."""

import sys

import bpy

bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.preferences.addon_enable(module="rigify")
bpy.ops.object.armature_basic_human_metarig_add()
bpy.ops.pose.rigify_generate()
rig = bpy.context.object
bpy.ops.object.mode_set(mode="OBJECT")
bpy.ops.mesh.primitive_cube_add(size=0.1)
body = bpy.context.object
body.vertex_groups.new(name="DEF-spine").add(range(8), 1, "REPLACE")
body.parent = rig
body.modifiers.new("skin", "ARMATURE").object = rig
rig.select_set(True)
for path, deform_only in zip(sys.argv[1:], (False, True), strict=True):
    bpy.ops.export_scene.gltf(filepath=path, use_selection=True, export_def_bones=deform_only)
